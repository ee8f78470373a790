package schema

// KeyEncoding is the serialisation of records' keys.
type KeyEncoding string

// The encodings of keys. The first three are those that an Encoding gives its own keys.
// The others are what Kafka's StringConverter, IntegerConverter and LongConverter write.
const (
	NativeAvroKey   KeyEncoding = "avro"
	DebeziumAvroKey KeyEncoding = "debezium-avro"
	DebeziumJSONKey KeyEncoding = "debezium-json"
	StringKey       KeyEncoding = "string"
	IntegerKey      KeyEncoding = "integer"
	LongKey         KeyEncoding = "long"
)

// KeyEncodings returns all of them.
func KeyEncodings() []KeyEncoding {
	return []KeyEncoding{NativeAvroKey, DebeziumAvroKey, DebeziumJSONKey, StringKey, IntegerKey, LongKey}
}

// KeyFormat says how records' keys differ from the usual ones. The zero KeyFormat is a
// record of the key's columns, in the values' encoding, that only one row has.
type KeyFormat struct {
	// Encoding, if empty, is that of the values.
	Encoding KeyEncoding `json:"encoding,omitempty"`
	// Bare makes the key the value of its one column, with no record around it.
	Bare bool `json:"bare,omitempty"`
	// Shared says that many rows may have the same key. A pipeline sets it from a table's settings.
	Shared bool `json:"shared,omitempty"`
}

// IsBare reports whether a key is one value. An integer's encodings have no other kind.
func (k KeyFormat) IsBare() bool { return k.Bare || k.Encoding == IntegerKey || k.Encoding == LongKey }

// OwnKeys returns the encoding that keys have unless another is set.
func (e Encoding) OwnKeys() KeyEncoding {
	if e == NativeAvro {
		return NativeAvroKey
	}
	return KeyEncoding(e)
}

// KeyEncoding returns the encoding of the format's keys.
func (f Format) KeyEncoding() KeyEncoding {
	if f.Key.Encoding == "" {
		return f.Encoding.OwnKeys()
	}
	return f.Key.Encoding
}

// NeedsRegistry reports whether keys refer to a schema in a registry.
func (e KeyEncoding) NeedsRegistry() bool { return e == NativeAvroKey || e == DebeziumAvroKey }
