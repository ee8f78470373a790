//go:build !noodbc && (linux || darwin || windows) && (amd64 || arm64)

package odbc

import "github.com/ebitengine/purego"

// call returns the function's SQLRETURN.
//
//go:uintptrescapes
func (f function) call(args ...uintptr) int16 {
	status, _, _ := purego.SyscallN(uintptr(f), args...)
	return int16(status)
}
