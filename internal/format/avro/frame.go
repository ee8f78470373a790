package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

const frameBytes = 5

// AppendFrame starts a key or value as Confluent does: a zero byte, then the schema id.
func AppendFrame(dst []byte, schemaID int) ([]byte, error) {
	if schemaID < 0 || schemaID > math.MaxInt32 {
		return dst, fmt.Errorf("the schema id %d does not fit the four bytes of a message's frame", schemaID)
	}
	return binary.BigEndian.AppendUint32(append(dst, 0), uint32(schemaID)), nil
}

// SplitFrame is the inverse of AppendFrame.
func SplitFrame(message []byte) (schemaID int, data []byte, err error) {
	if len(message) < frameBytes || message[0] != 0 {
		return 0, nil, errors.New("does not start with a zero byte and a schema id")
	}
	return int(binary.BigEndian.Uint32(message[1:])), message[frameBytes:], nil
}

// maxRecordBytes is the most that a broker takes in one request by default.
const maxRecordBytes = 100 << 20

// CheckRecordSize refuses a record that is too large to be ours.
func CheckRecordSize(key, value []byte) error {
	if len(key)+len(value) > maxRecordBytes {
		return fmt.Errorf("the record is over the limit of %d MiB", maxRecordBytes>>20)
	}
	return nil
}
