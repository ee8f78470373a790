package sqltype

import (
	"bytes"
	"encoding/json"
)

// JSONText returns the type in which json reaches a client that has not negotiated json.
func JSONText() Type {
	return Sized(VarChar, Max).Collate(collations().byName["latin1_general_100_bin2_utf8"])
}

// parseJSON takes an object or an array, and keeps it as UTF-8 without the blanks between its parts.
func parseJSON(text string) (Value, error) {
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(text)) != nil || compact.Bytes()[0] != '{' && compact.Bytes()[0] != '[' {
		return Value{}, Errorf(13609, "JSON text is not properly formatted.")
	}
	return NewBytes(compact.Bytes()), nil
}

func (c conversion) jsonToString(v Value) (Value, error) {
	raw := c.to.NewText(v.raw).raw
	if !c.to.IsMax() && len(raw) > c.to.MaxLength() {
		return Value{}, Errorf(13639, "Target string size is too small to represent the JSON instance.")
	}
	return c.fit(raw)
}
