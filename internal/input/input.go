// Package input reads what users give in files: within a limit, and as text
// however it was saved.
package input

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read reads all of r, and refuses more than limit bytes. A limit is whole KiB.
func Read(r io.Reader, name string, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	switch {
	case len(data) <= limit:
		return data, err
	case limit < 1<<20:
		return nil, fmt.Errorf("%s is larger than the limit of %d KiB; use a smaller file", name, limit>>10)
	}
	return nil, fmt.Errorf("%s is larger than the limit of %d MiB; use a smaller file", name, limit>>20)
}

// ReadFile is Read for the file at path.
func ReadFile(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read(file, path, limit)
}

func decoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// Text decodes UTF-8, or UTF-16 with a byte order mark, and ends each line with
// "\n". Line numbers stay as an editor shows them.
func Text(data []byte) string {
	// Neither decoder fails: one replaces what it cannot read, and the other copies it.
	data, _, _ = transform.Bytes(decoder(), data)
	// DOS ends a file with Ctrl-Z, and files that were joined have a mark at the start of each.
	text := lineEnds.Replace(strings.TrimRight(string(data), "\x1a"))
	return strings.ReplaceAll(strings.TrimLeft(text, "\ufeff"), "\n\ufeff", "\n")
}
