package tds

import (
	"encoding/binary"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
)

// decoder reads little-endian fields. After its first error it returns zeros.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.rest, d.err = nil, err
	}
}

func (d *decoder) bytes(n int) []byte {
	if n < 0 || n > len(d.rest) {
		d.fail(errMalformed)
		return nil
	}
	b := d.rest[:n]
	d.rest = d.rest[n:]
	return b
}

// number reads an unsigned integer of up to four bytes.
func (d *decoder) number(size int) int {
	var padded [4]byte
	copy(padded[:], d.bytes(size))
	return int(binary.LittleEndian.Uint32(padded[:]))
}

// text reads so many UTF-16 units.
func (d *decoder) text(units int) string { return sqltype.DecodeUTF16(string(d.bytes(2 * units))) }

func appendUint16(b []byte, n int) []byte { return binary.LittleEndian.AppendUint16(b, uint16(n)) }

func appendUint32(b []byte, n int) []byte { return binary.LittleEndian.AppendUint32(b, uint32(n)) }

// appendName appends text after a one-byte count of UTF-16 units.
func appendName(b []byte, s string) []byte {
	raw := encodeAtMost(s, 0xff)
	return append(append(b, byte(len(raw)/2)), raw...)
}

// appendText appends text after a two-byte count, cut as the server cuts messages.
func appendText(b []byte, s string) []byte {
	raw := encodeAtMost(s, 8000)
	return append(appendUint16(b, len(raw)/2), raw...)
}

func encodeAtMost(s string, units int) string {
	raw := sqltype.EncodeUTF16(s)
	return raw[:min(len(raw), 2*units)]
}
