package source

// Kind says which fields of a Value carry a column's data.
type Kind uint8

// The kinds of column. Times are wall-clock readings and are never shifted.
// Their numbers are stored, so a new one goes last.
const (
	Bool    Kind = iota + 1 // Int is 0 or 1
	Int32                   // Int
	Int64                   // Int
	Float32                 // Int is math.Float64bits of the value, widened
	Float64                 // Int is math.Float64bits of the value
	Decimal                 // Bytes is plain text such as -12.30, with exactly Column.Scale decimals
	Text                    // Bytes is UTF-8; an unpaired surrogate keeps its invalid three-byte form
	Binary                  // Bytes
	UUID                    // Bytes is 16 bytes in the order in which they are printed
	Date                    // Int is days since 1970-01-01
	Time                    // Int is seconds since midnight, plus Nanos
	// Millis is a date and time of at most millisecond precision, in the form of DateTime.
	Millis
	// DateTime is a reading without a zone: Int is seconds since 1970-01-01 00:00, plus Nanos.
	DateTime
	// Zoned is a DateTime on the clock that is Offset minutes ahead of UTC.
	Zoned
	// Variant carries its own type: Bytes[:Int] names it, and Bytes[Int:] is the value as text.
	Variant
)

// State tells a value from NULL, and NULL from a value the source withheld.
type State uint8

// The states of a Value. Their numbers are stored.
const (
	Null State = iota
	Present
	Unavailable
)

// Value is one cell of a row. Its column's Kind says how to read it. The zero
// Value is NULL. The cursor of a load stores the values of a key as JSON.
type Value struct {
	Bytes  []byte `json:"Bytes"`
	Int    int64  `json:"Int"`
	Nanos  int32  `json:"Nanos"`
	Offset int16  `json:"Offset"`
	State  State  `json:"State"`
}

// StandIn returns a placeholder for a Text or Binary value of the given length, which
// was too long to read. The filler must be longer than Limit.ValueBytes, so that the
// producer treats the placeholder as too long too.
func StandIn(filler []byte, length int64) Value {
	return Value{State: Present, Bytes: filler, Int: length}
}

// Length returns the number of a value's bytes, or of those that it stands in for.
func (v Value) Length(kind Kind) int {
	if kind == Text || kind == Binary {
		return max(len(v.Bytes), int(v.Int))
	}
	return len(v.Bytes)
}

// Row holds one Value for each column of a Capture, in the same order.
type Row []Value
