package sqlsim_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/sqlsim"
)

const freeTDSPassword = "Free-tds-1"

// freeTDS runs a batch with the FreeTDS client tsql, and returns the rows and
// messages that it prints.
func freeTDS(t *testing.T, server *sqlsim.Server, encryption, database, batch string) (string, error) {
	t.Helper()
	tool, err := exec.LookPath("tsql")
	if err != nil {
		const reason = "tsql is not on the PATH: install FreeTDS (Debian: freetds-bin)"
		if os.Getenv("CTCAST_TEST_REQUIRE_PEERS") != "" {
			t.Fatal(reason)
		}
		t.Skip(reason)
	}
	host, port, err := net.SplitHostPort(server.Addr())
	check(t, err)
	settings := filepath.Join(t.TempDir(), "freetds.conf")
	check(t, os.WriteFile(settings, fmt.Appendf(nil,
		"[simulator]\nhost = %s\nport = %s\ntds version = 7.4\nclient charset = UTF-8\nencryption = %s\n", host, port, encryption), 0o600))

	cmd := exec.CommandContext(t.Context(), tool, "-S", "simulator", "-U", "sa", "-P", freeTDSPassword, "-D", database, "-o", "fhq", "-t", "|")
	// A bare environment keeps the user's own FreeTDS settings out.
	cmd.Env = []string{"FREETDSCONF=" + settings, "LC_ALL=C.UTF-8"}
	cmd.Stdin = strings.NewReader(batch + "\ngo\nexit\n")
	printed, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(printed)), err
}

func TestFreeTDSReadsAChangeTable(t *testing.T) {
	server, db := startShop(t, sqlsim.Options{Password: freeTDSPassword})
	run(t, db, `CREATE TABLE t (id int PRIMARY KEY, name nvarchar(20), city varchar(20) COLLATE Cyrillic_General_CI_AS,
		total decimal(38,2), placed datetime, token uniqueidentifier, notes varchar(max), legacy text, doc xml, extra sql_variant)`)
	capture(t, db, "t")
	run(t, db, `INSERT t VALUES (1, N'Zoë', N'Киев', -123456789012345678901234567890.25, '2024-02-29 13:14',
		'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 'long', 'old', '<a/>', 7)`, "UPDATE t SET name = NULL")
	awaitChanges(t, db, "t", 3)

	const fixed = "Киев|-123456789012345678901234567890.25|Feb 29 2024 01:14PM|A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"
	const want = "2|03ff|1|Zoë|" + fixed + "|long|old|<a/>|7\n" +
		"3|0002|1|Zoë|" + fixed + "|NULL|NULL|<a/>|7\n" +
		"4|0002|1|NULL|" + fixed + "|long|old|<a/>|7"
	for _, encryption := range []string{"off", "request", "require"} {
		got, err := freeTDS(t, server, encryption, "shop",
			"SELECT __$operation, __$update_mask, id, name, city, total, placed, token, notes, legacy, doc, extra FROM cdc.dbo_t_CT"+changeOrder)
		if err != nil || got != want {
			t.Errorf("encryption %s: %v\n%s\nwant\n%s", encryption, err, got, want)
		}
	}
}

func TestFreeTDSIsRefusedAMissingDatabase(t *testing.T) {
	server, _ := startShop(t, sqlsim.Options{Password: freeTDSPassword})
	got, err := freeTDS(t, server, "off", "missing", "SELECT 1")
	if err == nil || !strings.Contains(got, "Msg 4060") || !strings.Contains(got, "Msg 18456") {
		t.Errorf("got %v and\n%s\nwant errors 4060 and 18456", err, got)
	}
}
