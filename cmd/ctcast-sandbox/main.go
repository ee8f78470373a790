// Command ctcast-sandbox runs ctcast on a simulated SQL Server and an embedded Kafka.
package main

import (
	"os"

	"github.com/ctcast/ctcast/integration/sandbox"
	"github.com/ctcast/ctcast/internal/cli"
)

func main() {
	os.Exit(cli.Main(sandbox.Run))
}
