// Command ctcast publishes database change tables to Kafka, exactly once.
package main

import (
	"os"

	"github.com/ctcast/ctcast/internal/cli"
)

func main() {
	os.Exit(cli.Main(cli.Run))
}
