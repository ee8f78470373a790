package sqltype

import (
	"cmp"
	"encoding/hex"
	"slices"
	"strings"
)

const (
	guidSize     = 16
	guidTextSize = 36
)

func compareGUIDs(a, b Value) int {
	for _, i := range [guidSize]int{10, 11, 12, 13, 14, 15, 8, 9, 6, 7, 4, 5, 0, 1, 2, 3} {
		if c := cmp.Compare(a.raw[i], b.raw[i]); c != 0 {
			return c
		}
	}
	return 0
}

// swapGUID turns printed order into stored order, and back.
func swapGUID(b []byte) []byte {
	slices.Reverse(b[:4])
	slices.Reverse(b[4:6])
	slices.Reverse(b[6:8])
	return b
}

func formatGUID(v Value) string {
	h := strings.ToUpper(hex.EncodeToString(swapGUID(v.Bytes())))
	return h[:8] + "-" + h[8:12] + "-" + h[12:16] + "-" + h[16:20] + "-" + h[20:]
}

// parseGUID, like the server, ignores what follows the 36 characters.
func parseGUID(text string) (Value, error) {
	s := strings.TrimPrefix(text, "{")
	if len(s) >= guidTextSize && s[8] == '-' && s[13] == '-' && s[18] == '-' && s[23] == '-' {
		if b, err := hex.DecodeString(s[:8] + s[9:13] + s[14:18] + s[19:23] + s[24:guidTextSize]); err == nil {
			return NewBytes(swapGUID(b)), nil
		}
	}
	return Value{}, Errorf(8169, "Conversion failed when converting from a character string to uniqueidentifier.")
}
