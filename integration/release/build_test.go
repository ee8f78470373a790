package release_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

const (
	module  = "github.com/ctcast/ctcast"
	version = "1.2.3"
	tag     = "v" + version
	image   = "registry.example.com/team/ctcast"
)

// release is a repository with one tagged commit, and what GoReleaser has built in it.
type release struct{ repository, commit string }

func (r release) file(extension string) string {
	return filepath.Join(r.repository, "dist", "ctcast_"+tag+"_linux_"+runtime.GOARCH+extension)
}

func (r release) chart() string {
	return filepath.Join(r.repository, "build", "chart", "ctcast-"+version+".tgz")
}

// buildRelease does what the workflow does, for this platform alone and without publishing.
func buildRelease(t *testing.T) release {
	t.Helper()
	goreleaser := harness.ReleaseTool(t, "goreleaser")
	r := tagWorkTree(t)

	settings := read(t, filepath.Join(r.repository, ".goreleaser.yaml"))
	settings = regexp.MustCompile(`targets: .*`).ReplaceAllString(settings, "targets: [linux_"+runtime.GOARCH+"]")
	settings = strings.Replace(settings, "tags: [noodbc]", "skip: true", 1)
	// GitHub would write the notes.
	settings = strings.Replace(settings, "use: github-native", "disable: true", 1)
	narrowed := filepath.Join(t.TempDir(), "goreleaser.yaml")
	write(t, narrowed, settings)

	t.Setenv("PATH", filepath.Dir(goreleaser)+":"+os.Getenv("PATH"))
	t.Setenv("IMAGE_REPOSITORY", image)
	run(t, r.repository, goreleaser, "check")
	run(t, r.repository, goreleaser, "release", "--config", narrowed, "--skip=publish,announce")
	return r
}

// tagWorkTree commits the files of this checkout, as they are now, to a new repository.
func tagWorkTree(t *testing.T) release {
	t.Helper()
	// The user's own settings might sign the commit or run hooks.
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	checkout, err := filepath.Abs("../..")
	must(t, err)
	dir := t.TempDir()
	run(t, dir, "git", "init")
	run(t, checkout, "git", "--git-dir", filepath.Join(dir, ".git"), "--work-tree", checkout, "add", "--all")
	run(t, dir, "git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--message", "Release")
	run(t, dir, "git", "reset", "--hard")
	run(t, dir, "git", "tag", tag)
	run(t, dir, "git", "remote", "add", "origin", "https://"+module)
	return release{repository: dir, commit: strings.TrimSpace(run(t, dir, "git", "rev-parse", "HEAD"))}
}

// run returns the standard output of a program that must succeed.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir, command.Stderr = dir, &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", command, err, stdout, &stderr)
	}
	return string(stdout)
}
