package sqltype

import (
	"fmt"
	"strconv"
	"strings"
)

// labelRange is the bit pattern of a range of hierarchyid labels: x marks the
// bits of the label's distance from first. One more bit follows, set when
// the label ends its level.
type labelRange struct {
	first   int64
	pattern string
}

var labelRanges = [...]labelRange{
	{-4168, "000110xxxxx0xxx0x1xxx"},
	{-72, "0010xx0x1xxx"},
	{-8, "00111xxx"},
	{0, "01xx"},
	{4, "100xx"},
	{8, "101xxx"},
	{16, "110xx0x1xxx"},
	{80, "1110xxx0xxx0x1xxx"},
	{1104, "11110xxxxx0xxx0x1xxx"},
	{5200, "111110xxxxxxxxxxxxxxxxxxx0xxxxxx0xxx0x1xxx"},
}

func parseHierarchyID(path string) (Value, error) {
	invalid := clrError(HierarchyID, "the input is not a valid path")
	if !strings.HasPrefix(path, "/") || !strings.HasSuffix(path, "/") {
		return Value{}, invalid
	}
	var bits []byte
	for rest := path[1:]; rest != ""; {
		end := strings.IndexAny(rest, "./")
		label, err := strconv.ParseInt(rest[:end], 10, 48)
		if err != nil {
			return Value{}, invalid
		}
		last := byte('1')
		if rest[end] == '.' {
			label, last = label+1, '0'
		}
		encoded := encodeLabel(label)
		if encoded == nil {
			return Value{}, Unsupported("the hierarchyid label %d", label)
		}
		bits, rest = append(append(bits, encoded...), last), rest[end+1:]
	}
	packed := make([]byte, (len(bits)+7)/8)
	for i, bit := range bits {
		packed[i/8] |= (bit - '0') << (7 - i%8)
	}
	return NewBytes(packed), nil
}

func encodeLabel(label int64) []byte {
	for _, r := range labelRanges {
		distance := label - r.first
		if distance < 0 || distance >= 1<<strings.Count(r.pattern, "x") {
			continue
		}
		bits := []byte(r.pattern)
		for i := len(bits) - 1; i >= 0; i-- {
			if bits[i] == 'x' {
				bits[i], distance = '0'+byte(distance&1), distance>>1
			}
		}
		return bits
	}
	return nil
}

func formatHierarchyID(raw string) (string, error) {
	var all []byte
	for i := range len(raw) {
		all = fmt.Appendf(all, "%08b", raw[i])
	}
	path, bits := []byte("/"), string(all)
	for len(bits) >= 8 || strings.Contains(bits, "1") {
		label, size := decodeLabel(bits)
		if size == 0 {
			return "", clrError(HierarchyID, "the bytes are not a valid path")
		}
		if bits[size] == '1' {
			path = fmt.Appendf(path, "%d/", label)
		} else {
			path = fmt.Appendf(path, "%d.", label-1)
		}
		bits = bits[size+1:]
	}
	return string(path), nil
}

// decodeLabel returns the first label and its size in bits, 0 if there is none.
func decodeLabel(bits string) (label int64, size int) {
	for _, r := range labelRanges {
		prefix, _, _ := strings.Cut(r.pattern, "x")
		if len(bits) <= len(r.pattern) || !strings.HasPrefix(bits, prefix) {
			continue
		}
		for i := range len(r.pattern) {
			if r.pattern[i] == 'x' {
				label = label<<1 | int64(bits[i]-'0')
			}
		}
		return r.first + label, len(r.pattern)
	}
	return 0, 0
}
