package statelog

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/klauspost/compress/zstd"

	"github.com/ctcast/ctcast/offsets"
)

const (
	// maxValueBytes is the Kafka client's limit on a record, less some room for the key.
	maxValueBytes = 999_000
	// maxUnpackedBytes limits the memory that reading a record takes.
	maxUnpackedBytes = 64 << 20
	// packedMember holds a record's large members as one compressed JSON object.
	packedMember = "packed"
)

// ErrTooLarge means that Kafka would not take a record, even compressed.
var ErrTooLarge = errors.New("its record in the pipeline's state would be too large for Kafka")

type members map[string]json.RawMessage

// encode writes plain JSON, and packs it only if Kafka would not take that.
func encode[T offsets.Pipeline | offsets.Table | offsets.Report](record T) ([]byte, error) {
	return encodeWithin(record, maxValueBytes, maxUnpackedBytes)
}

// CheckRoom fails with ErrTooLarge unless a table's record leaves room for what a
// load, a hold and notes add to it.
func CheckRoom(t offsets.Table) error {
	_, err := encodeWithin(t, maxValueBytes*3/4, maxUnpackedBytes*3/4)
	return err
}

func encodeWithin[T offsets.Pipeline | offsets.Table | offsets.Report](record T, stored, unpacked int) ([]byte, error) {
	value, err := json.Marshal(record)
	switch {
	case err != nil || len(value) <= stored:
		return value, err
	case len(value) > unpacked:
		return nil, ErrTooLarge
	}
	value, err = pack(value)
	if len(value) > stored {
		return nil, ErrTooLarge
	}
	return value, err
}

// pack compresses a record's large members together, because they repeat each other's
// column names. It puts a string in the place of each. A release that cannot unpack then
// fails to parse the record, and does not go on without those members.
func pack(value []byte) ([]byte, error) {
	const largeBytes = 16 << 10
	var outer members
	if err := json.Unmarshal(value, &outer); err != nil {
		return nil, err
	}
	inner := members{}
	for name, member := range outer {
		if len(member) > largeBytes {
			inner[name], outer[name] = member, json.RawMessage(`"`+packedMember+`"`)
		}
	}
	text, err := json.Marshal(inner)
	if err != nil {
		return nil, err
	}
	compressor, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedBetterCompression))
	if err != nil {
		return nil, err
	}
	outer[packedMember], err = json.Marshal(compressor.EncodeAll(text, nil))
	if err != nil {
		return nil, err
	}
	return json.Marshal(outer)
}

// unpack returns a record as plain JSON, given it and its members.
func unpack(value []byte, outer members) ([]byte, error) {
	if outer[packedMember] == nil {
		return value, nil
	}
	inner, err := decompress(outer[packedMember])
	if err != nil {
		return nil, fmt.Errorf("its compressed part is damaged: %w", err)
	}
	maps.Copy(outer, inner)
	return json.Marshal(outer)
}

func decompress(member json.RawMessage) (inner members, _ error) {
	var compressed []byte
	if err := json.Unmarshal(member, &compressed); err != nil {
		return nil, err
	}
	decompressor, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxUnpackedBytes))
	if err != nil {
		return nil, err
	}
	defer decompressor.Close()
	text, err := decompressor.DecodeAll(compressed, nil)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(text, &inner)
	return inner, err
}
