//go:build noodbc || !((linux || darwin || windows) && (amd64 || arm64))

package odbc

import "errors"

func managers() []string { return nil }

func openLibrary([]string) (find func(symbol string) (uintptr, error), err error) {
	return nil, errors.New("this ctcast was built without ODBC, which Db2, OpenEdge and odbc:// sources need; " +
		"use one built without the tag noodbc, for Linux, macOS or Windows on amd64 or arm64")
}

func (function) call(...uintptr) int16 { panic("odbc: no driver manager is loaded") }
