package sqltarget_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/ctcast/ctcast/integration/peer/child"
	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/target/sqltarget/postgres"
	"github.com/ctcast/ctcast/internal/consumer/target/sqltarget/sqlite"
)

func TestRowsProgressAndLoadLogCommitTogether(t *testing.T) {
	onEach(t, func(t *testing.T, s *store) {
		table := newTable("id int")
		s.apply(table, "1")
		stop := errors.New("stop")
		wantError(t, s.batch(table.Name, s.applying(table, "2"), func(target.Tx) error {
			s.want("SELECT id FROM dbo.t", "1")
			return stop
		}), stop)
		s.Target = s.another()
		if got, want := s.progress(table.Name), loadAfter(table.Name, target.Progress{}).Tables[0].Progress; !reflect.DeepEqual(got, want) {
			t.Errorf("progress is %v, want %v", got, want)
		}
		s.want("SELECT id FROM dbo.t", "1")
		s.want("SELECT * FROM ctcast.load_log", "2031-03-04T01:02:03.456"+s.either("Z", "")+"|shop|dbo.t|1|shop.t|[5,0]|0b|0a|3|2|1")
	})
}

func TestStaleProgressIsAConflict(t *testing.T) {
	onEach(t, func(t *testing.T, s *store) {
		table := newTable("id int")
		s.apply(table)
		s.apply(table)
		for _, stale := range []target.Progress{{}, {Batch: 1, TopicID: "id"}, {Batch: 2, TopicID: "other"}} {
			_, err := s.Begin(t.Context(), map[target.Name]target.Progress{table.Name: stale})
			wantError(t, err, target.ErrConflict)
		}
	})
}

func TestRacingReplayersApplyEachBatchOnce(t *testing.T) {
	const batches = 20
	onEach(t, func(t *testing.T, s *store) {
		log := newTable("batch int")
		log.Mode, log.Key = target.Log, nil
		var want []string
		var steps []func(target.Tx) error
		for i := range batches {
			want, steps = append(want, fmt.Sprint(i)), append(steps, s.applying(log, fmt.Sprint(i)))
		}
		var replayers sync.WaitGroup
		for _, replayer := range []target.Target{s.Target, s.another(), s.another()} {
			replayers.Go(func() {
				for done := false; !done; {
					var err error
					done, err = takeStep(t, replayer, log.Name, steps)
					if err != nil && !errors.Is(err, target.ErrConflict) && !errors.Is(err, target.ErrUnavailable) {
						t.Error(err)
						return
					}
				}
			})
		}
		replayers.Wait()
		s.want("SELECT batch FROM dbo.t", want...)
		s.want("SELECT batch - 1 FROM ctcast.load_log", want...)
	})
}

func takeStep(t *testing.T, replayer target.Target, name target.Name, steps []func(target.Tx) error) (done bool, err error) {
	stored, err := replayer.Progress(t.Context(), []target.Name{name})
	if err != nil || int(stored[0].Batch) >= len(steps) {
		return err == nil, err
	}
	tx, err := replayer.Begin(t.Context(), map[target.Name]target.Progress{name: stored[0]})
	if err != nil {
		return false, err
	}
	if err = steps[stored[0].Batch](tx); err == nil {
		err = tx.Commit(t.Context(), loadAfter(name, stored[0]))
	}
	return false, errors.Join(err, tx.Rollback(t.Context()))
}

func TestALostConnectionIsAPassingFault(t *testing.T) {
	s := newPostgres(t)
	table := newTable("id int")
	s.apply(table, "1")
	disconnect := func(target.Tx) error {
		s.exec("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name = 'ctcast' AND datname = current_database()")
		return nil
	}
	wantError(t, s.batch(table.Name, disconnect, s.applying(table, "2")), target.ErrUnavailable)
	wantError(t, s.batch(table.Name, s.applying(table, "2"), disconnect), target.ErrUnavailable)
	s.apply(table, "3")
	s.want("SELECT id FROM dbo.t", "1", "3")
}

func TestALoginThatOwnsOnlyItsSchemasCanReplay(t *testing.T) {
	s := newPostgres(t)
	login := "loader_" + strings.ToLower(rand.Text())
	s.exec("CREATE ROLE " + login + " LOGIN PASSWORD 'loader'")
	var err error
	s.Target, err = postgres.Open(t.Context(), "postgres://"+login+":replaced"+s.address[strings.Index(s.address, "@"):], "loader")
	check(t, err)
	defer func() { check(t, s.Close()) }()
	table := newTable("id int")
	if err := s.try(table, "1"); !strings.Contains(fmt.Sprint(err), "grant the login") {
		t.Errorf("without rights: %v", err)
	}
	s.exec("CREATE SCHEMA ctcast AUTHORIZATION " + login + "; ALTER SCHEMA dbo OWNER TO " + login)
	s.apply(table, "1")
	s.want("SELECT id FROM dbo.t", "1")
}

func TestOpeningPostgresFailsWithoutShowingThePassword(t *testing.T) {
	addrs, err := child.FreeAddrs(1)
	check(t, err)
	for url, kind := range map[string]error{
		"postgres://u:s3cret@" + addrs[0] + "/d":                target.ErrUnavailable,
		"postgres://u:s3cret@" + addrs[0] + "/d?sslmode=wrong":  target.ErrURL,
		"postgres://" + addrs[0] + "/s3cret@" + addrs[0] + "/d": target.ErrURL,
		"postgres://" + addrs[0] + "?s3cret@" + addrs[0] + "/d": target.ErrURL,
		"postgres://" + addrs[0] + "/d?user=u@server":           target.ErrUnavailable,
		"postgres://u:s3cret%zz@" + addrs[0] + "/d":             target.ErrURL,
	} {
		_, err := postgres.Open(t.Context(), url, "")
		if wantError(t, err, kind); strings.Contains(err.Error(), "s3cret") {
			t.Errorf("the error has the password: %v", err)
		}
	}
}

func TestAnSQLitePathIsTakenAsItIs(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "a b#%41.db")
	opened, err := sqlite.Open(t.Context(), "sqlite:"+path)
	check(t, err)
	check(t, opened.Close())
	_, err = os.Stat(path)
	check(t, err)
	for _, url := range []string{"sqlite:", "sqlite:" + dir, "sqlite:" + filepath.Join(dir, "missing", "a.db")} {
		_, err := sqlite.Open(t.Context(), url)
		wantError(t, err, target.ErrURL)
	}
	check(t, os.WriteFile(path, []byte(strings.Repeat("no database", 100)), 0o600))
	if _, err := sqlite.Open(t.Context(), "sqlite:"+path); !strings.Contains(fmt.Sprint(err), "name an SQLite file") {
		t.Errorf("got %v", err)
	}
}
