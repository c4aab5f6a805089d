package load

import (
	"bytes"

	"golang.org/x/net/http2/hpack"
)

// tableTurns is the most entries that the decoder's table holds, since each takes 32 bytes or more.
const tableTurns = defaultTableSize / 32

// blockMemo is headMemo for HTTP/2: nginx sends the same block of headers until its Date changes.
//
// Decoding a block may add to the decoder's table, so those that were skipped are decoded before the next
// other one. After tableTurns of them, one more leaves the table as it finds it.
type blockMemo struct {
	block []byte
	head  head
	size  int
	// checked says that standsAlone is known: whether the block means the same whatever the table holds.
	checked, standsAlone bool
	skipped              int
}

// recall reports whether a block is known without being decoded.
func (m *blockMemo) recall(block []byte) bool {
	if len(m.block) == 0 || !bytes.Equal(block, m.block) {
		return false
	}
	if !m.checked {
		_, err := hpack.NewDecoder(defaultTableSize, nil).DecodeFull(block)
		m.checked, m.standsAlone = true, err == nil
	}
	if m.standsAlone {
		m.skipped++
	}
	return m.standsAlone
}

// catchUp brings the decoder's table up to date.
func (m *blockMemo) catchUp(decoder *hpack.Decoder) {
	decoder.SetEmitEnabled(false)
	for range min(m.skipped, tableTurns) {
		_, _ = decoder.Write(m.block) // it has been decoded before
		_ = decoder.Close()
	}
	decoder.SetEmitEnabled(true)
	m.skipped = 0
}

func (m *blockMemo) remember(block []byte, h head, size int) {
	m.checked = m.checked && bytes.Equal(block, m.block)
	m.block, m.head, m.size = append(m.block[:0], block...), h, size
}
