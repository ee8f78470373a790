package mssqlclient

import (
	"io"
	"reflect"
	"slices"

	mssql "github.com/microsoft/go-mssqldb"
)

// This file has the only places where ctcast uses go-mssqldb's private fields.
// Each checks the fields' names and types first, and so changes nothing in a
// driver that is built differently. Check them after an upgrade of the driver.

// correctTDSVersion tells the driver that TDS 8.0 is written like 7.4. It has no
// setting for this. The number of 8.0 is lower than that of 7.4, so the driver
// would assume a protocol from before 2005. It would then garble bulk copies, and
// send times as datetime, without their offset.
func correctTDSVersion(conn *mssql.Conn) *ConnectError {
	const version74, version80 = 0x74000004, 0x08000000
	field := privateField(reflect.ValueOf(conn), "sess", "loginAck", "TDSVersion")
	if field.Kind() != reflect.Uint32 || !field.CanAddr() {
		return permanent("strict encryption does not work with the version of go-mssqldb in this build; build with the one in ctcast's go.mod")
	}
	version := (*uint32)(field.Addr().UnsafePointer())
	if *version == version80 {
		*version = version74
	}
	return nil
}

// Transport returns the address of the driver's link to the server, above any TLS.
// A caller can put its own link there, to read a reply in the driver's place. It
// returns nil if the session has column encryption, or the driver lacks the fields.
func Transport(conn *mssql.Conn) *io.ReadWriteCloser { return transportOf(reflect.ValueOf(conn)) }

func transportOf(conn reflect.Value) *io.ReadWriteCloser {
	encrypted := privateField(conn, "sess", "alwaysEncrypted")
	if encrypted.Kind() != reflect.Bool || encrypted.Bool() {
		return nil
	}
	return fieldAt[io.ReadWriteCloser](conn, "sess", "buf", "transport")
}

// PacketSize returns the size that the session's packets must have, for a caller that writes
// to its Transport. It returns zero if the driver lacks the field.
func PacketSize(conn *mssql.Conn) int {
	size := privateField(reflect.ValueOf(conn), "sess", "buf", "packetSize")
	if size.Kind() != reflect.Int {
		return 0
	}
	return int(size.Int())
}

// shrinkBuffers replaces a session's two buffers, of 32 KiB each whatever the packet size, with ones that just fit a packet.
func shrinkBuffers(conn *mssql.Conn) {
	buffer := privateField(reflect.ValueOf(conn), "sess", "buf")
	size, release := PacketSize(conn), fieldAt[func()](buffer, "bufClose")
	reads, writes := fieldAt[[]byte](buffer, "rbuf"), fieldAt[[]byte](buffer, "wbuf")
	if size == 0 || release == nil || reads == nil || writes == nil || size > min(len(*reads), len(*writes)) {
		return
	}
	*reads, *writes = slices.Clone((*reads)[:size]), slices.Clone((*writes)[:size])
	(*release)()
	*release = func() {}
}

// fieldAt returns the address of a private field, or nil unless there is one of that name and type.
func fieldAt[T any](owner reflect.Value, path ...string) *T {
	field := privateField(owner, path...)
	if !field.CanAddr() || field.Type() != reflect.TypeFor[T]() {
		return nil
	}
	return (*T)(field.Addr().UnsafePointer())
}

// privateField follows a path of field names through structs and pointers to
// structs. It returns the zero Value if there is no such path.
func privateField(value reflect.Value, path ...string) reflect.Value {
	for _, name := range path {
		value = reflect.Indirect(value)
		if value.Kind() != reflect.Struct {
			return reflect.Value{}
		}
		value = value.FieldByName(name)
	}
	return value
}
