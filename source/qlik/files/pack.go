package files

import (
	"encoding/binary"

	"github.com/ctcast/ctcast/source"
)

// pack appends values in a compact form, which is never stored.
func pack(dst []byte, values ...source.Value) []byte {
	for _, v := range values {
		dst = append(dst, byte(v.State))
		if v.State == source.Present {
			dst = binary.AppendVarint(binary.AppendVarint(dst, v.Int), int64(v.Nanos))
			dst = append(binary.AppendVarint(dst, int64(len(v.Bytes))), v.Bytes...)
		}
	}
	return dst
}

func packKey(row source.Row, places []int) []byte { return appendKey(nil, row, places) }

// appendKey keeps the order of positive numbers, so that rows near each other share a page on the disk.
func appendKey(key []byte, row source.Row, places []int) []byte {
	for _, place := range places {
		if row[place].State == source.Present {
			key = binary.BigEndian.AppendUint64(append(key, byte(source.Present)), uint64(row[place].Int))
		}
		key = pack(key, row[place])
	}
	return key
}

// unpack reverses pack. The row shares the data's memory.
func unpack(data []byte) (row source.Row) {
	number := func() int64 {
		n, size := binary.Varint(data)
		data = data[size:]
		return n
	}
	for len(data) > 0 {
		v := source.Value{State: source.State(data[0])}
		data = data[1:]
		if v.State == source.Present {
			v.Int, v.Nanos = number(), int32(number())
			length := number()
			v.Bytes, data = data[:length:length], data[length:]
		}
		row = append(row, v)
	}
	return row
}
