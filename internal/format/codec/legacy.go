package codec

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// IsLegacy reports whether a version is one of Debezium 1.x.
func IsLegacy(version string) bool { return releaseOf(version).isLegacy() }

func (r release) isLegacy() bool { return r[0] == 1 }

// schemaVersion is the version of Debezium's own structs, which had none before 2.0.
func (r release) schemaVersion() int {
	if r.isLegacy() {
		return 0
	}
	return 1
}

// structName returns the name of a struct that had none before 2.0.
func (r release) structName(name string) string {
	if r.isLegacy() {
		return ""
	}
	return name
}

// WithDefaults fills in the mode whose default depends on the release.
func WithDefaults(f schema.Format) schema.Format {
	switch d := &f.Debezium; {
	case IsLegacy(d.Version):
		d.SchemaNames = cmp.Or(d.SchemaNames, "avro")
	case d.SchemaNames == "none":
		d.SchemaNames = ""
	}
	return f
}

// checkReleaseHas refuses a setting that the chosen release would have ignored.
func checkReleaseHas(d schema.Debezium) error {
	switch r := releaseOf(d.Version); {
	case d.Transactions && !r.atLeast(1, 1, 0):
		return errors.New("--transaction-metadata (provide.transaction.metadata) needs --debezium-version 1.1 or later; leave it out")
	case d.Binaries != "" && !r.atLeast(1, 4, 1):
		return errors.New("--binary-mode (binary.handling.mode) needs --debezium-version 1.4.1 or later; leave it out")
	}
	return nil
}

// schemaName returns the name with which a table's schemas begin.
func schemaName(topic string, modes *schema.Debezium) string {
	startsWithDigit := topic != "" && '0' <= topic[0] && topic[0] <= '9'
	if startsWithDigit && modes.SchemaNames == "avro" && IsLegacy(modes.Version) {
		topic = "_" + topic[1:] // later releases keep the digit
	}
	return adjustName(topic, modes.SchemaNames, ".")
}

// parseDefaultAs is parseDefault with the faults of earlier releases. Before 2.5.1, Debezium just
// cuts two characters off each end of a text. So (N'a') gives 'a, and (NULL) gives UL.
func parseDefaultAs(column *source.Column, r release) (source.Value, bool) {
	text := column.Default
	if !r.atLeast(1, 3, 0) || len(text) < len("(0x)") {
		return source.Value{}, false
	}
	inner := text[2 : len(text)-2]
	v, ok := parseDefault(column)
	switch kind := column.Kind; {
	case kind == source.Text && !r.atLeast(2, 5, 1):
		return source.Value{Bytes: []byte(inner)}, column.SQLType != "xml"
	case kind == source.Time && !r.atLeast(2, 7, 0):
		// The connector reads it as a java.sql.Time, which has only milliseconds.
		rounded := time.Unix(v.Int, int64(v.Nanos)).Round(time.Millisecond)
		v.Int, v.Nanos = rounded.Unix()%avro.SecondsPerDay, int32(rounded.Nanosecond())
	case slices.Contains([]source.Kind{source.Int32, source.Int64, source.Float32, source.Float64}, kind) && !r.atLeast(1, 4, 1):
		return parseCutNumber(column, inner)
	}
	return v, ok
}

// parseCutNumber parses the default of a number as Debezium 1.3 does. That takes every
// bigint to end in a point, as only large ones do, and so drops the last digit of the others.
func parseCutNumber(column *source.Column, digits string) (source.Value, bool) {
	if column.Kind == source.Int64 && digits != "" {
		digits = digits[:len(digits)-1]
	}
	if _, err := strconv.ParseFloat(digits, 64); err != nil {
		return source.Value{}, false
	}
	cut := *column
	cut.Default = "((" + digits + "))"
	return parseDefault(&cut)
}
