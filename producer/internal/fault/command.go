package fault

import (
	"fmt"

	"github.com/ctcast/ctcast/internal/words"
)

// Command returns a ctcast command for a table, as the remedy in a message. It is
// safe to paste into a shell, whatever the table's name.
func Command(verb, table string) string {
	return fmt.Sprintf("`ctcast %s %s`", verb, words.ForShell(table))
}
