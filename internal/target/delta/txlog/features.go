package txlog

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The protocol versions from which a table lists its features by name.
const (
	readerWithFeatures = 3
	writerWithFeatures = 7
)

const timestampNTZ = "timestampNtz"

// Allowing returns the protocol that a table needs from now on: p, unless the
// table is new or gains its first timestamp_ntz column.
func (p Protocol) Allowing(zonelessTimestamps bool) Protocol {
	if p.Reader == 0 {
		p = Protocol{Reader: 1, Writer: 2}
	}
	if !zonelessTimestamps || slices.Contains(p.ReaderFeatures, timestampNTZ) {
		return p
	}
	if p.Writer < writerWithFeatures {
		p.WriterFeatures = []string{"appendOnly", "invariants"} // What version 2 implies.
	}
	return Protocol{
		Reader: readerWithFeatures, Writer: writerWithFeatures,
		ReaderFeatures: append(slices.Clone(p.ReaderFeatures), timestampNTZ),
		WriterFeatures: append(slices.Clone(p.WriterFeatures), timestampNTZ),
	}
}

// CheckReadable fails if the table's rows are not simply those of its files.
func (l *Log) CheckReadable() error {
	switch p := l.Protocol; {
	case !l.Exists():
		return nil
	case p.Reader == 0 || l.Metadata.ID == "":
		return fmt.Errorf("the log has no protocol or no metadata; %s", elsewhere)
	case p.Reader == 2:
		return unsupported("column mapping")
	case p.Reader > readerWithFeatures:
		return unsupported(fmt.Sprintf("reader version %d", p.Reader))
	case len(l.Metadata.Partitions) > 0:
		return unsupported("partition columns")
	case l.Metadata.Format.Provider != "parquet":
		return unsupported(fmt.Sprintf("the file format %q", l.Metadata.Format.Provider))
	default:
		return checkFeatures(p.ReaderFeatures)
	}
}

// CheckWritable also fails if the table asks more of a writer than ctcast does.
// Invariants are in the schema, and are left to the caller.
func (l *Log) CheckWritable() error {
	if err := l.CheckReadable(); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(l.Metadata.Properties)) {
		if forbidsWriting(name, l.Metadata.Properties[name]) {
			return fmt.Errorf("the table has the property %s, which ctcast cannot honour; unset it, or %s", name, elsewhere)
		}
	}
	if writer := l.Protocol.Writer; writer > 2 && writer != writerWithFeatures {
		return unsupported(fmt.Sprintf("writer version %d", writer))
	}
	return checkFeatures(l.Protocol.WriterFeatures)
}

func forbidsWriting(property, value string) bool {
	switch property = strings.ToLower(property); property {
	case "delta.appendonly", "delta.enablechangedatafeed":
		return strings.EqualFold(value, "true")
	case "delta.settransactionretentionduration": // It would expire the offsets.
		return true
	default:
		return strings.HasPrefix(property, "delta.constraints.")
	}
}

func checkFeatures(features []string) error {
	for _, feature := range features {
		switch feature {
		case timestampNTZ, "appendOnly", "invariants", "vacuumProtocolCheck":
		default:
			return unsupported(fmt.Sprintf("the feature %q", feature))
		}
	}
	return nil
}

const elsewhere = "replay into a new folder"

func unsupported(what string) error {
	return fmt.Errorf("the table uses %s, which ctcast does not implement; %s", what, elsewhere)
}
