package harness

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
)

// Build compiles one of the module's programs, such as "cmd/ctcast", once for
// all tests, and returns its path. It has the race detector if the tests do.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	if other := os.Getenv(binaryVariable); other != "" && pkg == "cmd/ctcast" {
		return other
	}
	return share(t, pkg, func(ctx context.Context) (program, error) { return build(ctx, pkg) })
}

// program is an executable in a directory that belongs to this test process.
type program struct{ path string }

func (p program) Addr() string { return p.path }
func (p program) Close() error { return os.RemoveAll(filepath.Dir(p.path)) }

// build starts from the executable that an earlier test process left, because
// `go build` skips the link, which takes seconds, if its output is up to date.
//
// The executable is shared through hard links, and `go build` replaces a stale
// file instead of writing to it. So test processes need no lock, and a later
// build cannot change the program under tests that are running.
func build(ctx context.Context, pkg string) (program, error) {
	shared, err := buildDir(ctx, pkg)
	if err != nil {
		return program{}, err
	}
	own, err := os.MkdirTemp(shared, "in-use-")
	if err != nil {
		return program{}, err
	}
	name := filepath.Base(pkg) + programSuffix
	latest, built := filepath.Join(shared, name), program{filepath.Join(own, name)}

	_ = os.Link(latest, built.path) // if there is none yet, go build links one
	command := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-race="+strconv.FormatBool(raceDetector),
		"-o", built.path, "github.com/ctcast/ctcast/"+pkg)
	if output, err := command.CombinedOutput(); err != nil {
		return program{}, errors.Join(fmt.Errorf("go build: %w\n%s", err, output), built.Close())
	}

	// A failure here costs the next process a link, and nothing else.
	next := filepath.Join(own, "next")
	_ = os.Link(built.path, next)
	_ = os.Rename(next, latest)
	return built, nil
}

// buildDir returns the directory for a program of this checkout. Builds with and
// without the race detector are kept apart, so that they do not evict each other.
func buildDir(ctx context.Context, pkg string) (string, error) {
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	goMod, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("go env GOMOD: %w", err)
	}
	key := sha256.Sum256(fmt.Append(goMod, pkg, raceDetector))
	dir := filepath.Join(cache, "builds", fmt.Sprintf("%x", key[:8]))
	return dir, os.MkdirAll(dir, 0o750)
}

// cacheDir returns the directory in which the peers and built programs are kept.
func cacheDir() (string, error) {
	if dir := os.Getenv(cacheVariable); dir != "" {
		return filepath.Abs(dir)
	}
	caches, err := os.UserCacheDir()
	return filepath.Join(caches, "ctcast"), err
}
