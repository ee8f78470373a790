//go:build !noodbc && (linux || darwin) && (amd64 || arm64)

package odbc

import (
	"cmp"
	"fmt"
	"runtime"

	"github.com/ebitengine/purego"
)

// managers leaves out iODBC, whose wide strings are not UTF-16.
func managers() []string {
	if runtime.GOOS == "darwin" {
		return []string{"libodbc.2.dylib", "/opt/homebrew/lib/libodbc.2.dylib", "/usr/local/lib/libodbc.2.dylib", "/opt/local/lib/libodbc.2.dylib"}
	}
	return []string{"libodbc.so.2", "libodbc.so.1"}
}

func openLibrary(names []string) (find func(symbol string) (uintptr, error), first error) {
	for _, name := range names {
		library, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_GLOBAL)
		if err == nil {
			return func(symbol string) (uintptr, error) { return purego.Dlsym(library, symbol) }, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, fmt.Errorf("this source needs the ODBC driver manager unixODBC (%w); "+
		"install it with `apt-get install unixodbc`, `dnf install unixODBC` or `brew install unixodbc`", first)
}
