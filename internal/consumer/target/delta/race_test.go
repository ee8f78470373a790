//go:build !nocloud

package delta

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ctcast/ctcast/integration/peer/deltalake"
	"github.com/ctcast/ctcast/integration/peer/s3"
	"github.com/ctcast/ctcast/internal/consumer/target"
)

func startS3(t *testing.T, wrap func(http.Handler) http.Handler) s3.Server {
	for name, value := range s3.Environment() {
		t.Setenv(name, value)
	}
	return s3.Start(t, wrap)
}

// race has two writers prepare each batch side by side and commit at once.
// Exactly one must win, and it returns the rows that the winners wrote.
func race(t *testing.T, location string) (want []string) {
	const rounds = 25
	table := keyed(idColumn, textColumn("by"))
	writers := []*rig{openRig(t, location), openRig(t, location)}
	for round := range rounds {
		var prepared, finished sync.WaitGroup
		prepared.Add(len(writers))
		errs := make([]error, len(writers))
		for w, r := range writers {
			r.limits.smallFiles = 4
			finished.Go(func() {
				ready := sync.OnceFunc(prepared.Done)
				defer ready()
				errs[w] = r.attempt(func(ctx context.Context, tx target.Tx, _ target.Progress) error {
					ready()
					prepared.Wait()
					return tx.Apply(ctx, table, []target.Change{put(number(-1), text(fmt.Sprint(round))), put(number(2*round+w), text(fmt.Sprint(w)))})
				})
			})
		}
		finished.Wait()
		winner := 0
		if errs[0] != nil {
			winner = 1
		}
		must(t, errs[winner])
		wantError(t, errs[1-winner], target.ErrConflict, "")
		want = append(want, fmt.Sprintf("by=%d id=%d", winner, 2*round+winner))
	}
	return append(want, fmt.Sprintf("by=%d id=-1", rounds-1))
}

func TestOfTwoRacingWritersOneWinsOnDisk(t *testing.T) {
	t.Parallel()
	location := t.TempDir()
	want := race(t, location)
	wantRows(t, shown(deltalake.Start(t).Read(location+"/dbo/users").Rows), want...)
}

func TestOfTwoRacingWritersOneWinsOnS3(t *testing.T) {
	server := startS3(t, nil)
	want := race(t, server.Location("shop"))
	peer := deltalake.Start(t)
	peer.Storage = server.Storage()
	const table = "s3://" + s3.Bucket + "/shop/dbo/users"
	wantRows(t, shown(peer.Read(table).Rows), want...)
}

func TestAStoreThatIgnoresConditionsIsRefused(t *testing.T) {
	server := startS3(t, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Header.Del("If-None-Match")
			next.ServeHTTP(w, r)
		})
	})
	if err := openRig(t, server.Location("")).try(keyed(idColumn)); err == nil || !strings.Contains(err.Error(), "ignores conditional writes") {
		t.Fatalf("error %v", err)
	}
}

func TestACommitWhoseReplyIsLostCountsOnce(t *testing.T) {
	var lost atomic.Bool
	server := startS3(t, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".json") && lost.CompareAndSwap(false, true) {
				next.ServeHTTP(httptest.NewRecorder(), r)
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			next.ServeHTTP(w, r)
		})
	})
	r := openRig(t, server.Location("shop"))
	r.write(keyed(idColumn), put(number(1)))
	wantRows(t, r.reopened().rows(keyed(idColumn)), "1")
	if batch := r.stored().Batch; batch != 1 || !lost.Load() {
		t.Errorf("batch %d, reply lost: %t", batch, lost.Load())
	}
}

func TestOnlyPassingFaultsOfABucketAreTriedAgain(t *testing.T) {
	for status, temporary := range map[int]bool{http.StatusTooManyRequests: true, http.StatusForbidden: false} {
		server := startS3(t, func(http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
		})
		if err := openRig(t, server.Location("shop")).try(keyed(idColumn)); err == nil || errors.Is(err, target.ErrUnavailable) != temporary {
			t.Errorf("status %d: error %v", status, err)
		}
	}
}
