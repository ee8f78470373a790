//go:build !noodbc && (amd64 || arm64)

package odbc

import (
	"fmt"

	"golang.org/x/sys/windows"
)

func managers() []string { return []string{"odbc32.dll"} }

func openLibrary(names []string) (find func(symbol string) (uintptr, error), err error) {
	library, err := windows.LoadLibraryEx(names[0], 0, windows.LOAD_LIBRARY_SEARCH_SYSTEM32)
	if err != nil {
		return nil, fmt.Errorf("this source needs Windows's ODBC driver manager, %s (%w); use an edition of Windows that has it", names[0], err)
	}
	return func(symbol string) (uintptr, error) { return windows.GetProcAddress(library, symbol) }, nil
}
