package sqlserver_test

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/sqlsim"
	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/sqlserver"
)

// openMetered connects as the owner, through a meter.
func (p *patient) openMetered(cfg sqlserver.Config) (*sqlserver.Source, *sqlsim.Meter) {
	meter := sqlsim.NewMeter()
	address, err := p.server.Listen(sqlsim.Endpoint{Meter: meter})
	p.must(err)
	cfg.URL = strings.Replace(p.server.URL("shop"), p.server.Addr(), address, 1)
	opened, err := sqlserver.New(cfg)
	p.must(err)
	p.t.Cleanup(func() { p.must(opened.Close()) })
	return opened, meter
}

// follower reads whole windows of some tables, each in one call of ReadPages.
type follower struct {
	*patient
	login *sqlserver.Source
	names []string
	poll  source.Poll
}

func (p *patient) follow(login *sqlserver.Source, names ...string) *follower {
	f := &follower{patient: p, login: login, names: names, poll: source.Poll{After: p.cursors()[0].After}}
	captures := p.captures(login)
	for _, name := range names {
		f.poll.Cursors = append(f.poll.Cursors, source.Cursor{Capture: captures[name], After: f.poll.After})
	}
	return f
}

// next returns the ids or the kind of error of each changed table. It runs between after the poll.
func (f *follower) next(between func()) string {
	f.t.Helper()
	window, err := f.login.Poll(f.t.Context(), f.poll)
	f.must(err)
	if window.End == f.poll.After {
		return ""
	}
	var queries []source.PageQuery
	var found []string
	for i, cursor := range f.poll.Cursors {
		f.must(window.Faults[i])
		if window.Changed[i] {
			queries = append(queries, source.PageQuery{From: cursor, Limit: source.Limit{Rows: 100, Bytes: 1 << 20}})
			found = append(found, f.names[i]+":")
		}
		f.poll.Cursors[i].After = window.End
	}
	f.poll.After, f.poll.Mark = window.End, window.Mark
	between()
	for i, result := range window.Reader.(source.PagesReader).ReadPages(f.t.Context(), queries) {
		for _, change := range result.Page.Changes {
			found[i] += fmt.Sprint(change.After[0].Int)
		}
		for _, kind := range []error{source.ErrGap, source.ErrUnreadable, source.ErrCatalogChanged, source.ErrBusy, source.ErrUnavailable} {
			if errors.Is(result.Err, kind) {
				found[i] += kind.Error()
			}
		}
	}
	return strings.Join(found, " ")
}

func (f *follower) want(want string, between func()) {
	f.t.Helper()
	if got := f.next(between); got != want {
		f.t.Errorf("got %q, want %q", got, want)
	}
}

func nothing() {}

func TestABusyWindowTakesTwoRoundTripsAndNoText(t *testing.T) {
	p := startPatient(t)
	names := []string{"a", "b"}
	for i := range 70 {
		names = append(names, fmt.Sprint("t", i))
	}
	p.track(names[2:]...)
	p.scan()
	login, meter := p.openMetered(sqlserver.Config{})
	f := p.follow(login, names...)
	cost := func(changed []string) (roundTrips, bytes, plans int64) {
		var want []string
		for _, name := range changed {
			p.exec("INSERT " + name + " VALUES (1)")
			want = append(want, name+":1")
		}
		p.scan()
		before := meter.Load()
		f.want(strings.Join(want, " "), nothing)
		after := meter.Load()
		return after.RoundTrips - before.RoundTrips, after.BytesSent - before.BytesSent, after.Plans - before.Plans
	}
	cost(names)
	cost(names[:1])
	for _, changed := range [][]string{names, names[3:4], names[5:9], names[7:30]} {
		if roundTrips, bytes, plans := cost(changed); roundTrips != 2 || bytes > int64(1000+80*len(changed)) || plans != 0 {
			t.Errorf("%d tables took %d round trips, %d bytes and %d new plans", len(changed), roundTrips, bytes, plans)
		}
	}
	f.want("", nothing)
	before := meter.Load()
	f.want("", nothing)
	if idle := meter.Load(); idle.Statements != before.Statements+1 || idle.RowsVisited != before.RowsVisited+1 {
		t.Errorf("an idle poll led from %+v to %+v", before, idle)
	}
}

func TestOneTablesTroubleLeavesThePagesThatShareItsRequest(t *testing.T) {
	for _, decoder := range []sqlserver.Decoder{sqlserver.DirectDecoder, sqlserver.DriverDecoder} {
		p := startPatient(t)
		p.track("c", "d", "e")
		p.scan()
		login, _ := p.openMetered(sqlserver.Config{Decoder: decoder})
		f := p.follow(login, "a", "b", "c", "d", "e")
		p.exec("INSERT a VALUES (1); INSERT b VALUES (2); INSERT c VALUES (3); INSERT d VALUES (4); INSERT e VALUES (5)")
		p.scan()
		// The cleanup comes after c's rows are read, and before the last table's.
		f.want("a:1 b:table unreadable c:changes lost d:catalog changed e:5", func() {
			p.wait(time.Minute)
			p.exec("ALTER TABLE d ADD n int")
			p.scan()
			p.server.Intercept(func(s sqlsim.Statement) error {
				switch {
				case strings.Contains(s.Text, "dbo_b_CT"):
					return &sqlsim.Error{Number: 229, Message: "Denied."}
				case strings.Contains(s.Text, "dbo_e_CT"):
					_, err := p.db.Exec(`USE shop; DECLARE @at binary(10) = sys.fn_cdc_get_max_lsn();
						EXEC sys.sp_cdc_cleanup_change_table N'dbo_c', @at`)
					return err
				}
				return nil
			})
		})
	}
}

func TestATableCountsAsChangedUnlessItsProbeRulesThatOut(t *testing.T) {
	p := startPatient(t)
	f := p.follow(p.reader, "a", "b")
	p.exec("INSERT a VALUES (1)")
	p.scan()
	f.want("a:1", nothing)

	// The probe takes the commit before a locked one for the newest.
	p.exec("INSERT a VALUES (2); INSERT b VALUES (3)")
	p.scan()
	unlock := func() {}
	p.server.Intercept(func(s sqlsim.Statement) error {
		if strings.Contains(s.Text, "UNION ALL") {
			unlock = p.begin("UPDATE cdc.lsn_time_mapping SET tran_id = tran_id WHERE start_lsn = sys.fn_cdc_get_max_lsn()")
		}
		return nil
	})
	f.want("a:2 b:3", func() {
		p.server.Intercept(nil)
		unlock()
	})

	p.exec("INSERT a VALUES (4); DENY SELECT ON cdc.dbo_b_CT TO reader")
	p.scan()
	f.want("a:4 b:table unreadable", nothing)
}

func TestAServerThatRefusesPreparedCallsIsLeftToTheDriver(t *testing.T) {
	p := startPatient(t)
	var log strings.Builder
	login, _ := p.openMetered(sqlserver.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	f := p.follow(login, "a", "b")
	p.exec("INSERT a VALUES (1); INSERT b VALUES (2)")
	p.scan()
	f.want("a:1 b:2", func() {
		p.server.Intercept(func(sqlsim.Statement) error {
			p.server.Intercept(nil)
			return &sqlsim.Error{Number: 8179, Message: "Could not find prepared statement."}
		})
	})
	if !strings.Contains(log.String(), "falling back") {
		t.Errorf("the log has %q", &log)
	}
}

func TestTheMarkOfACommitWithoutATimeIsConfirmed(t *testing.T) {
	p := startPatient(t)
	f := p.follow(p.owner, "a")
	p.exec("INSERT a VALUES (1)")
	p.scan()
	p.exec("UPDATE cdc.lsn_time_mapping SET tran_end_time = NULL, tran_id = NULL")
	f.want("a:1", nothing)
	p.must(p.open(nil).Confirm(t.Context(), f.poll.Mark))
}
