package harness

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Released returns the path of ctcast as it was at a commit, which it builds once and
// keeps beside the peers. It skips the test where git does not have that commit.
func Released(t testing.TB, commit string) string {
	t.Helper()
	root, err := exec.CommandContext(t.Context(), "git", "rev-parse", "--show-toplevel").Output()
	if err == nil {
		err = exec.CommandContext(t.Context(), "git", "cat-file", "-e", commit+"^{commit}").Run()
	}
	if err != nil {
		t.Skipf("needs commit %s, but git's history is missing, as in a shallow clone; run: git fetch --unshallow", commit)
	}
	return share(t, "ctcast of "+commit, func(ctx context.Context) (keptProgram, error) {
		cache, err := cacheDir()
		if err != nil {
			return "", err
		}
		binary := filepath.Join(cache, "ctcast-"+commit+programSuffix)
		if _, err := os.Stat(binary); err == nil {
			return keptProgram(binary), nil
		}
		return keptProgram(binary), buildCommit(ctx, strings.TrimSpace(string(root)), commit, binary)
	})
}

// keptProgram is the path of a program that outlasts the tests.
type keptProgram string

func (p keptProgram) Addr() string { return string(p) }
func (keptProgram) Close() error   { return nil }

// buildCommit lets the binary appear only when it is whole, as other tests may look for it.
func buildCommit(ctx context.Context, repository, commit, binary string) (err error) {
	// The chart has a symbolic link, which os.CopyFS cannot take from a zip file.
	archive, err := exec.CommandContext(ctx, "git", "-C", repository, "archive", "--format=zip", "-0", commit, ":!deploy/helm").Output()
	if err != nil {
		return fmt.Errorf("git archive: %w", err)
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(binary), 0o750); err != nil {
		return err
	}
	tree, err := os.MkdirTemp(filepath.Dir(binary), "tree-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(tree)) }()
	if err := os.CopyFS(tree, files); err != nil {
		return err
	}
	built := filepath.Join(tree, filepath.Base(binary))
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", built, "./cmd/ctcast")
	build.Dir = tree
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, output)
	}
	return os.Rename(built, binary)
}
