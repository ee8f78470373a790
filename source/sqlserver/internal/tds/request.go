package tds

import (
	"database/sql/driver"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"strings"
	"unicode/utf16"
)

const (
	packetRPC = 3
	// callSeparator stands between the calls of one request.
	callSeparator = 0xFF

	// The ids of sp_execute and sp_prepexec.
	procedureExecute  = 12
	procedurePrepExec = 13

	paramOutput = 0x01
	// longestBinary is the length with which every binary parameter is declared.
	longestBinary = 8000
)

// appendHeaders starts a request of a session that is in no transaction.
func appendHeaders(dst []byte) []byte {
	const allBytes, ownBytes, transactionHeader, noTransaction, outstanding = 22, 18, 2, 0, 1
	order := binary.LittleEndian
	dst = order.AppendUint16(order.AppendUint32(order.AppendUint32(dst, allBytes), ownBytes), transactionHeader)
	return order.AppendUint32(order.AppendUint64(dst, noTransaction), outstanding)
}

func appendProcedure(dst []byte, id uint16) []byte {
	const byID, noOptions = 0xFFFF, 0
	order := binary.LittleEndian
	return order.AppendUint16(order.AppendUint16(order.AppendUint16(dst, byID), id), noOptions)
}

// appendPrepExec appends a call that prepares a statement, runs it, and returns its handle.
func appendPrepExec(dst []byte, sql string, args []driver.Value) []byte {
	const unnamed, intBytes, null = 0, 4, 0
	declarations := make([]string, len(args))
	for i, arg := range args {
		declarations[i] = fmt.Sprintf("@p%d %s", i+1, typeOf(arg))
	}
	dst = append(appendProcedure(dst, procedurePrepExec), unnamed, paramOutput, typeIntN, intBytes, null)
	return appendParams(appendParams(dst, strings.Join(declarations, ","), sql), args...)
}

func appendExecute(dst []byte, handle int32, args []driver.Value) []byte {
	return appendParams(appendParams(appendProcedure(dst, procedureExecute), handle), args...)
}

// typeOf declares a parameter so that any other value of its Go type fits too.
func typeOf(arg driver.Value) string {
	switch arg.(type) {
	case int32:
		return "int"
	case int64:
		return "bigint"
	case float64:
		return "float"
	case []byte:
		return fmt.Sprintf("varbinary(%d)", longestBinary)
	default:
		return "nvarchar(max)"
	}
}

func appendParams(dst []byte, args ...driver.Value) []byte {
	const unnamed, input = 0, 0
	order := binary.LittleEndian
	for _, arg := range args {
		dst = append(dst, unnamed, input)
		switch v := arg.(type) {
		case int32:
			dst = order.AppendUint32(append(dst, typeIntN, 4, 4), uint32(v))
		case int64:
			dst = order.AppendUint64(append(dst, typeIntN, 8, 8), uint64(v))
		case float64:
			dst = order.AppendUint64(append(dst, typeFloatN, 8, 8), math.Float64bits(v))
		case []byte:
			dst = order.AppendUint16(append(dst, typeVarBinary), longestBinary)
			dst = append(order.AppendUint16(dst, uint16(len(v))), v...)
		case string:
			dst = appendText(dst, v)
		default:
			panic(fmt.Sprintf("a parameter has the type %T", arg))
		}
	}
	return dst
}

// appendText appends an nvarchar(max) in one chunk. As from the driver, it has no collation.
func appendText(dst []byte, text string) []byte {
	order, units := binary.LittleEndian, utf16.Encode([]rune(text))
	dst = append(order.AppendUint16(append(dst, typeNVarChar), unlimited), make([]byte, collationBytes)...)
	dst = order.AppendUint64(dst, unknownLength)
	if len(units) > 0 {
		dst = order.AppendUint32(dst, uint32(2*len(units)))
	}
	for _, unit := range units {
		dst = order.AppendUint16(dst, unit)
	}
	return order.AppendUint32(dst, 0)
}

// writeRequest fills each packet but the last, as the protocol demands of a client.
func writeRequest(link io.Writer, request []byte, packetSize int) error {
	const numberAt = 6
	var packet []byte
	for number := byte(1); len(request) > 0; number++ {
		size, status := min(len(request), packetSize-headerBytes), byte(0)
		if size == len(request) {
			status = lastPacket
		}
		packet = appendPacket(packet[:0], packetRPC, status, request[:size])
		packet[numberAt] = number
		if _, err := link.Write(packet); err != nil {
			return err
		}
		request = request[size:]
	}
	return nil
}
