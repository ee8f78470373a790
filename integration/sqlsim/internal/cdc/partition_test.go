package cdc_test

import (
	"slices"
	"testing"

	"github.com/ctcast/ctcast/integration/sqlsim"
)

// startPartitioned has t with the rows 1, 11 and 12 in three partitions, and an empty stage.
func startPartitioned(t *testing.T, quirks sqlsim.Quirks, arguments string) *client {
	c := start(t, sqlsim.Options{Quirks: quirks})
	c.exec("CREATE PARTITION FUNCTION pf (int) AS RANGE RIGHT FOR VALUES (20, 10)", "CREATE PARTITION SCHEME ps AS PARTITION pf ALL TO ([PRIMARY])",
		"CREATE TABLE t (id int PRIMARY KEY, n int) ON ps (id)", "CREATE INDEX n ON t (n)",
		"CREATE TABLE stage (id int PRIMARY KEY, n int) ON [PRIMARY]", "CREATE INDEX n ON stage (n) WITH (FILLFACTOR = 80)",
		"INSERT t VALUES (1, 1), (11, 1), (12, 1)", enable("t", arguments))
	return c
}

func partitions(column, table string) string {
	return "SELECT " + column + " FROM sys.partitions WHERE object_id = OBJECT_ID('" + table + "') ORDER BY index_id, partition_number"
}

func TestSwitchMovesRowsWithTheirStorageUncaptured(t *testing.T) {
	c := startPartitioned(t, sqlsim.Quirks{}, "")
	const dates = "SELECT CONVERT(varchar(30), modify_date, 126) FROM sys.tables WHERE name IN ('t', 'stage') ORDER BY name"
	ids, before := c.rows(partitions("partition_id", "t")), c.rows(dates)
	c.refuses(4911, "ALTER TABLE t SWITCH TO stage")
	c.capture("ALTER TABLE t SWITCH PARTITION 2 TO stage")
	c.expect(partitions("hobt_id, rows", "stage"), ids[1]+" 2", ids[4]+" 2")
	c.expect(partitions("rows", "t"), "1", "0", "0", "1", "0", "0")
	if after := c.rows(dates); after[0] == before[0] || after[1] == before[1] {
		t.Errorf("modify_date went from %q to %q", before, after)
	}
	c.refuses(4905, "ALTER TABLE t SWITCH PARTITION 1 TO stage")
	c.refuses(4982, "ALTER TABLE stage SWITCH TO t PARTITION 2")
	c.exec("ALTER TABLE stage ADD CHECK (id >= 10 AND id < 20)")
	c.refuses(4972, "ALTER TABLE stage SWITCH TO t PARTITION 3")
	c.capture("ALTER TABLE stage SWITCH TO t PARTITION 2", "DELETE t WHERE id = 12")
	c.expect(partitions("partition_id", "t"), ids...)
	c.expect("SELECT id, $PARTITION.pf(id) FROM t ORDER BY id", "1 1", "11 2")
	c.expect(changes("id"), "12")
	c.expect("SELECT ddl_command FROM cdc.ddl_history")
}

func TestSwitchCanBeRefusedOrNoted(t *testing.T) {
	c := startPartitioned(t, sqlsim.Quirks{SwitchInDDLHistory: true}, ", @allow_partition_switch = 0")
	c.refuses(22843, "ALTER TABLE t SWITCH PARTITION 1 TO stage")
	c.exec("ALTER TABLE stage ADD CHECK (id >= 20)")
	c.refuses(22842, "ALTER TABLE stage SWITCH TO t PARTITION 3")

	c.capture("CREATE TABLE a (id int)", "CREATE TABLE b (id int)", "INSERT a VALUES (1)", enable("a", ", @allow_partition_switch = 0"), "ALTER TABLE a SWITCH TO b")
	c.expect("SELECT id FROM b", "1")
	c.expect("SELECT ddl_command FROM cdc.ddl_history", "ALTER TABLE a SWITCH TO b")
}

func TestMaintenanceRenewsOnlyTheStorageThatItRebuilds(t *testing.T) {
	c := startPartitioned(t, sqlsim.Quirks{}, "")
	for _, step := range []struct {
		statement string
		renewed   []int
	}{
		{"ALTER INDEX ALL ON t REORGANIZE", nil},
		{"ALTER TABLE t ALTER COLUMN n int NULL", nil},
		{"ALTER INDEX n ON t REBUILD PARTITION = 2", []int{4}},
		{"ALTER TABLE t REBUILD", []int{0, 1, 2}},
		{"ALTER INDEX n ON t DISABLE; ALTER INDEX n ON t REBUILD", []int{3, 4, 5}},
		{"ALTER INDEX ALL ON t REBUILD WITH (ONLINE = ON)", []int{0, 1, 2, 3, 4, 5}},
		{"ALTER PARTITION SCHEME ps NEXT USED [PRIMARY]; ALTER PARTITION FUNCTION pf() SPLIT RANGE (12)", []int{2, 6}},
		{"ALTER PARTITION FUNCTION pf() MERGE RANGE (10)", nil},
	} {
		before := c.rows(partitions("partition_id", "t"))
		c.exec(step.statement)
		var renewed []int
		for i, id := range c.rows(partitions("partition_id", "t")) {
			if !slices.Contains(before, id) {
				renewed = append(renewed, i)
			}
		}
		if !slices.Equal(renewed, step.renewed) {
			t.Errorf("%s renewed partitions %v, want %v", step.statement, renewed, step.renewed)
		}
	}
	c.expect(partitions("rows", "t"), "2", "1", "0", "2", "1", "0")
}
