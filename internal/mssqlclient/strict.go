package mssqlclient

import (
	"reflect"

	mssql "github.com/microsoft/go-mssqldb"
)

// mendVersion tells the driver that TDS 8.0 is written like 7.4. The number of
// 8.0 is the lower, so the driver would take it for a protocol of before 2005:
// it would garble bulk copies, and send times as datetime, without their offset.
// It has no setting for this.
func mendVersion(session *mssql.Conn) *ConnectError {
	const version74, version80 = 0x74000004, 0x08000000
	field := reflect.ValueOf(session)
	for _, name := range []string{"sess", "loginAck", "TDSVersion"} {
		if field = reflect.Indirect(field); field.Kind() == reflect.Struct {
			field = field.FieldByName(name)
		}
	}
	if field.Kind() != reflect.Uint32 || !field.CanAddr() {
		return lasting("strict encryption does not work with the version of go-mssqldb in this build; build with the one in ctcast's go.mod")
	}
	if version := (*uint32)(field.Addr().UnsafePointer()); *version == version80 {
		*version = version74
	}
	return nil
}
