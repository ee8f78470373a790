package release_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

func TestARelease(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the packages are for Linux")
	}
	r := buildRelease(t)
	t.Run("has a checksum for each file", r.testChecksums)
	t.Run("runs from the archive", r.testArchive)
	t.Run("runs from the deb", r.testDeb)
	t.Run("has an rpm", r.testRPM)
	t.Run("has a chart that names its image", r.testChart)
	t.Run("runs after go install from git", r.testGoInstall)
}

func (r release) testChecksums(t *testing.T) {
	var want []string
	for _, path := range []string{r.file(".tar.gz"), r.file(".deb"), r.file(".rpm"), r.chart()} {
		want = append(want, fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(read(t, path))), filepath.Base(path)))
	}
	got := slices.Sorted(strings.Lines(read(t, filepath.Join(r.repository, "dist", "SHA256SUMS"))))
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("SHA256SUMS has %q, want %q", got, want)
	}
}

func (r release) testArchive(t *testing.T) {
	dir := t.TempDir()
	run(t, dir, "tar", "-xzf", r.file(".tar.gz"))
	unpacked := filepath.Join(dir, filepath.Base(r.file("")))
	for _, name := range []string{"LICENSE", "deploy/ctcast.service", "docs/README.md", "docs/operate/runbook.md"} {
		read(t, filepath.Join(unpacked, name))
	}
	program := filepath.Join(unpacked, "ctcast")
	wantAll(t, run(t, dir, program, "version"), tag+" (commit "+r.commit+",")
	startShop(t).wantPublishedBy(program)
}

func (r release) testChart(t *testing.T) {
	manifests := run(t, t.TempDir(), harness.ReleaseTool(t, "helm"), "template", "ctcast", r.chart(),
		"--set", "config=partitions: 1", "--set", "prometheusRule.enabled=true")
	wantAll(t, manifests, `image: "`+image+":"+tag+`"`, "alert: CtcastTableHeld")
}

// Go turns the tag into a module zip, as a module proxy does, and builds from that.
func (r release) testGoInstall(t *testing.T) {
	s, dir := startShop(t), t.TempDir()
	downloads := filepath.Join(strings.TrimSpace(run(t, dir, "go", "env", "GOMODCACHE")), "cache", "download")
	for name, value := range map[string]string{
		"GOBIN": dir,
		// The made-up version must not stay in the real cache, which supplies the other modules.
		"GOMODCACHE": t.TempDir(),
		"GOPROXY":    "file://" + downloads,
		"GONOPROXY":  module,
		"GOSUMDB":    "off",
		// With these two, the compiler reuses its work for the release.
		"CGO_ENABLED": "0",
		"GOFLAGS":     "-trimpath -modcacherw",

		"GIT_ALLOW_PROTOCOL": "file",
		"GIT_CONFIG_COUNT":   "1",
		"GIT_CONFIG_KEY_0":   "url.file://" + r.repository + ".insteadOf",
		"GIT_CONFIG_VALUE_0": "https://" + module,
	} {
		t.Setenv(name, value)
	}
	program := filepath.Join(dir, "ctcast")
	run(t, dir, "go", "install", module+"/cmd/ctcast@"+tag)
	wantAll(t, run(t, dir, program, "version"), tag+" (")
	s.wantPublishedBy(program)
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func write(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o600))
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("there is no %q in:\n%s", part, text)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
