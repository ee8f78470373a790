package release_test

import (
	"debug/elf"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

const (
	unitFile     = "/usr/lib/systemd/system/ctcast.service"
	settingsFile = "/etc/ctcast/ctcast.yaml"
	passwordFile = "/etc/ctcast/source-password"
)

// machine is a directory that takes the place of / for dpkg. It seems to run
// systemd, and its systemctl only records how it is called.
type machine struct {
	t    *testing.T
	root string
}

func newMachine(t *testing.T) machine {
	t.Helper()
	m := machine{t, t.TempDir()}
	for _, dir := range []string{"/run/systemd/system", "/var/lib/dpkg/updates", "/var/lib/dpkg/info"} {
		must(t, os.MkdirAll(m.root+dir, 0o700))
	}
	write(t, m.root+"/var/lib/dpkg/status", "")
	write(t, m.root+"/stand-ins/systemctl", fmt.Sprintf("#!/bin/sh\necho \"$*\" >>'%s/calls'\n", m.root))
	must(t, os.Chmod(m.root+"/stand-ins/systemctl", 0o700))
	t.Setenv("PATH", m.root+"/stand-ins:"+os.Getenv("PATH"))
	return m
}

// dpkg runs an action, and requires that the package's scripts make these calls of systemctl.
func (m machine) dpkg(action, operand string, wantCalls ...string) {
	m.t.Helper()
	write(m.t, m.root+"/calls", "")
	run(m.t, m.root, "dpkg", "--root", m.root, "--log", m.root+"/dpkg.log", "--ignore-depends=libc6",
		"--force-not-root", "--force-bad-path", "--force-script-chrootless", action, operand)
	if got := read(m.t, m.root+"/calls"); got != strings.Join(wantCalls, "\n")+"\n" {
		m.t.Errorf("dpkg %s calls systemctl with %q, want %q", action, got, wantCalls)
	}
}

func (m machine) wantModes() {
	m.t.Helper()
	for path, want := range map[string]fs.FileMode{"/etc/ctcast": 0o755, settingsFile: 0o644, passwordFile: 0o600, unitFile: 0o644} {
		info, err := os.Stat(m.root + path)
		must(m.t, err)
		if info.Mode().Perm() != want {
			m.t.Errorf("%s has the mode %v, want %v", path, info.Mode().Perm(), want)
		}
	}
}

// serviceArguments returns those of the installed unit, with a free port in place of its own.
func (m machine) serviceArguments() []string {
	unit := strings.ReplaceAll(read(m.t, m.root+unitFile), "\\\n", "")
	wantAll(m.t, unit, "LoadCredential=source-password:"+passwordFile+"\n")
	command := regexp.MustCompile(`(?m)^ExecStart=ctcast (.*)`).FindStringSubmatch(unit)[1]
	paths := strings.NewReplacer("/etc/", m.root+"/etc/", "${CREDENTIALS_DIRECTORY}", m.root+"/etc/ctcast")
	return append(strings.Fields(paths.Replace(command)), "--listen", "127.0.0.1:0")
}

func (r release) testDeb(t *testing.T) {
	harness.NeedProgram(t, "dpkg")
	wantAll(t, run(t, r.repository, "dpkg-deb", "--field", r.file(".deb")), "Version: "+version+"\n", "Depends: libc6\n")
	wantAll(t, run(t, r.repository, "dpkg-deb", "--contents", r.file(".deb")),
		"/usr/share/doc/ctcast/docs/README.md", "/usr/share/doc/ctcast/docs/reference/settings.md", "/usr/share/doc/ctcast/docs/operate/console.png")
	s, m := startShop(t), newMachine(t)
	program := m.root + "/usr/bin/ctcast"
	m.dpkg("--install", r.file(".deb"), "daemon-reload", "try-restart ctcast.service")
	m.wantModes()
	wantOnlyGlibc(t, program)
	s.wantPublishedBy(program)

	// From here on, only the package's files lead to the servers.
	for _, setting := range []string{"source", "brokers", "registry"} {
		s.env.Set(setting, "")
	}
	// The unit does not restart after this exit code.
	s.env.StartProgram(program, m.serviceArguments()...).WantExit(2)

	source, err := url.Parse(s.Source)
	must(t, err)
	password, _ := source.User.Password()
	source.User = url.User(source.User.Username())
	settings := read(t, m.root+settingsFile) + fmt.Sprintf("source: %s\nbrokers: %s\nregistry: %s\n", source, s.Brokers, s.Registry)
	write(t, m.root+settingsFile, settings)
	write(t, m.root+passwordFile, password)

	// dpkg takes a second installation for an upgrade.
	m.dpkg("--install", r.file(".deb"), "daemon-reload", "try-restart ctcast.service")
	m.wantModes()
	service := s.env.StartProgram(program, m.serviceArguments()...)
	service.AwaitOutput("pipeline started")
	service.Stop()

	m.dpkg("--remove", "ctcast", "disable --now ctcast.service")
	if read(t, m.root+settingsFile) != settings || read(t, m.root+passwordFile) != password {
		t.Error("removing the package has changed the settings or the password")
	}
}

// wantOnlyGlibc shows that the packages' one dependency, which has no version, is enough.
func wantOnlyGlibc(t *testing.T, program string) {
	t.Helper()
	file, err := elf.Open(program)
	must(t, err)
	defer func() { must(t, file.Close()) }()
	libraries, err := file.ImportedLibraries()
	must(t, err)
	for _, library := range libraries {
		if !slices.Contains([]string{"libc.so.6", "libdl.so.2", "libpthread.so.0"}, library) {
			t.Errorf("the binary needs %s", library)
		}
	}
	symbols, err := file.ImportedSymbols()
	must(t, err)
	for _, symbol := range symbols {
		if symbol.Version != "" {
			t.Errorf("the binary needs %s of %s", symbol.Name, symbol.Version)
		}
	}
}

func (r release) testRPM(t *testing.T) {
	harness.NeedProgram(t, "rpm")
	const format = "%{NAME} %{VERSION}\n[needs %{REQUIRENAME}\n][%{FILEMODES:perms} %{FILEUSERNAME} (%{FILEFLAGS:fflags}) %{FILENAMES}\n]%{POSTIN}%{PREUN}"
	// The flags c and n mark a configuration file that an upgrade does not replace.
	wantAll(t, run(t, r.repository, "rpm", "--dbpath", t.TempDir(), "--query", "--package", "--queryformat", format, r.file(".rpm")),
		"ctcast "+version+"\n", "needs glibc\n",
		"-rwxr-xr-x root () /usr/bin/ctcast\n",
		"-rw-r--r-- root () "+unitFile+"\n",
		"-rw-r--r-- root (cn) "+settingsFile+"\n",
		"-rw------- root (cn) "+passwordFile+"\n",
		"systemctl try-restart", "systemctl disable")
}
