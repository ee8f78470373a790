package source_test

import (
	"encoding/json"
	"testing"

	"github.com/ctcast/ctcast/source"
)

func TestValuesKeepTheirStoredForm(t *testing.T) {
	const want = `[{"Bytes":"eA==","Int":1,"Nanos":2,"Offset":3,"State":1},` +
		`{"Bytes":null,"Int":0,"Nanos":0,"Offset":0,"State":0},{"Bytes":null,"Int":0,"Nanos":0,"Offset":0,"State":2}]`
	row := source.Row{{Bytes: []byte("x"), Int: 1, Nanos: 2, Offset: 3, State: source.Present}, {State: source.Null}, {State: source.Unavailable}}
	if got, err := json.Marshal(row); err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestKindsKeepTheirStoredNumbers(t *testing.T) {
	for i, kind := range []source.Kind{
		source.Bool, source.Int32, source.Int64, source.Float32, source.Float64, source.Decimal, source.Text, source.Binary,
		source.UUID, source.Date, source.Time, source.Millis, source.DateTime, source.Zoned, source.Variant,
	} {
		if int(kind) != i+1 {
			t.Errorf("kind %d has become %d", i+1, kind)
		}
	}
}
