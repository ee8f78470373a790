// Package keycursor writes a row's key as one end of a source.Range. A load
// stores these cursors in the pipeline's state, so their form must not change.
package keycursor

import (
	"encoding/base64"
	"encoding/json"

	"github.com/ctcast/ctcast/source"
)

type cursor struct {
	Order string     `json:"order"`
	Key   source.Row `json:"key"`
}

// Encode returns the cursor at a key. Order is any text that changes when the
// table's rows would sort differently, such as the key's columns and types.
func Encode(order string, key source.Row) (string, error) {
	text, err := json.Marshal(cursor{Order: order, Key: key})
	return base64.RawURLEncoding.EncodeToString(text), err
}

// Decode returns the key of a cursor. It reports false if the cursor is damaged,
// or was made for another order or number of key columns.
func Decode(encoded, order string, columns int) (source.Row, bool) {
	var parsed cursor
	text, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || json.Unmarshal(text, &parsed) != nil {
		return nil, false
	}
	if parsed.Order != order || len(parsed.Key) != columns {
		return nil, false
	}
	return parsed.Key, true
}
