// Command available prints whether this build can load a driver manager.
package main

import (
	"fmt"

	"github.com/ctcast/ctcast/internal/client/odbc"
)

func main() { fmt.Println(odbc.Available()) }
