package keycursor

import (
	"encoding/base64"
	"reflect"
	"testing"

	"github.com/ctcast/ctcast/source"
)

var stored = base64.RawURLEncoding.EncodeToString([]byte(`{"order":"[id]","key":[{"Bytes":"YQ==","Int":1,"Nanos":2,"Offset":3,"State":1}]}`))

func TestACursorKeepsItsStoredForm(t *testing.T) {
	key := source.Row{{Bytes: []byte("a"), Int: 1, Nanos: 2, Offset: 3, State: source.Present}}
	if got, err := Encode("[id]", key); err != nil || got != stored {
		t.Errorf("encoded as %s (%v), want %s", got, err, stored)
	}
	if got, ok := Decode(stored, "[id]", 1); !ok || !reflect.DeepEqual(got, key) {
		t.Errorf("decoded as %v, want %v", got, key)
	}
}

func TestACursorThatDoesNotFitIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		cursor, order string
		columns       int
	}{
		"another order": {stored, "[id] DESC", 1},
		"a wider key":   {stored, "[id]", 2},
		"cut short":     {stored[:20], "[id]", 1},
		"not base64":    {"!", "[id]", 1},
	} {
		if key, ok := Decode(c.cursor, c.order, c.columns); ok {
			t.Errorf("%s: got %v", name, key)
		}
	}
}
