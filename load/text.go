package load

import "bytes"

// The helpers here read header text in place, without allocating.

func trimBlanks(text []byte) []byte {
	for len(text) > 0 && (text[0] == ' ' || text[0] == '\t') {
		text = text[1:]
	}
	for n := len(text); n > 0 && (text[n-1] == ' ' || text[n-1] == '\t'); n-- {
		text = text[:n-1]
	}
	return text
}

// isWord compares text, in any case, with a word in lower case.
func isWord(text []byte, word string) bool {
	if len(text) != len(word) {
		return false
	}
	for i, c := range text {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		if c != word[i] {
			return false
		}
	}
	return true
}

// hasToken looks for a word in a list with commas.
func hasToken(list []byte, word string) bool {
	for len(list) > 0 {
		var item []byte
		item, list, _ = bytes.Cut(list, []byte(","))
		if isWord(trimBlanks(item), word) {
			return true
		}
	}
	return false
}

func parseDecimal(text []byte) (n int64, ok bool) {
	for _, c := range text {
		if c-'0' > 9 || n >= 1e17 {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	return n, len(text) > 0
}

func parseHex(text []byte) (n int64, ok bool) {
	for _, c := range text {
		digit := c - '0'
		if letter := (c | 0x20) - 'a'; letter < 6 {
			digit = letter + 10
		} else if digit > 9 {
			return 0, false
		}
		if n >= 1<<58 {
			return 0, false
		}
		n = n<<4 | int64(digit)
	}
	return n, len(text) > 0
}
