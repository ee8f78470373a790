package rig

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

// SchemaChanges reads a topic of schema changes in JSON. It returns, by the table's name
// without its schema, lines such as "ALTER of 3 columns".
func SchemaChanges(t testing.TB, env *harness.Env, topic string) map[string][]string {
	t.Helper()
	type payload struct {
		TableChanges []struct {
			Type, ID string
			Table    struct{ Columns []json.RawMessage }
		}
	}
	lines := map[string][]string{}
	for _, record := range env.Records(topic) {
		var value struct {
			payload
			Payload payload
		}
		if err := json.Unmarshal(record.Value, &value); err != nil {
			t.Fatal(err)
		}
		for _, change := range append(value.TableChanges, value.Payload.TableChanges...) {
			table := strings.Trim(change.ID[strings.LastIndexByte(change.ID, '.')+1:], `"`)
			lines[table] = append(lines[table], fmt.Sprintf("%s of %d columns", change.Type, len(change.Table.Columns)))
		}
	}
	return lines
}
