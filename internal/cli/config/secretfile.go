package config

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ctcast/ctcast/internal/client/credential"
)

const fileSuffix = "-file"

// password keeps its spaces and never prints.
type password struct {
	target, path *string
	key          string
	given        bool
}

// secret declares a setting that also gets a twin: a setting that names a file with the secret.
func secret(target *string) pflag.Value { return &password{target: target, path: new(string)} }

// rotating is a secret whose user reads the file again at each use.
func rotating(target *credential.Secret) pflag.Value {
	return &password{target: &target.Text, path: &target.File}
}

func (*password) Type() string   { return "text" }
func (*password) String() string { return "" }

func (p *password) Set(text string) error {
	*p.target, p.given = text, true
	return p.checkGivenOnce()
}

func (p *password) checkGivenOnce() error {
	if p.given && *p.path != "" {
		return fmt.Errorf("both %s and %s are given; remove one", p.key, p.key+fileSuffix)
	}
	return nil
}

// passwordFile is a password's twin.
type passwordFile struct{ *password }

func (passwordFile) Type() string { return "file" }

func (f passwordFile) Set(path string) error {
	if err := text(f.path, f.Type()).Set(path); err != nil {
		return err
	}
	return f.checkGivenOnce()
}

// withSecretFiles puts each secret's twin after it.
func withSecretFiles(table []setting) []setting {
	var all []setting
	for _, row := range table {
		all = append(all, row)
		if p, ok := row.value.(*password); ok {
			p.key = row.key
			all = append(all, setting{row.group, row.key + fileSuffix, passwordFile{p}, "file that holds the value of --" + row.key})
		}
	}
	return all
}

// slot is the key under which a setting is settled. A secret shares it with its
// twin, so that either overrides both.
func (s setting) slot() string {
	if _, twin := s.value.(passwordFile); twin {
		return strings.TrimSuffix(s.key, fileSuffix)
	}
	return s.key
}

// readSecretFiles reads only the files of the settings that the command has. One file of
// settings serves all commands, and whoever runs tail may have no right to the source's
// password.
func (s *Settings) readSecretFiles(flags *pflag.FlagSet) (err error) {
	for _, setting := range s.table {
		file, twin := setting.value.(passwordFile)
		flag := flags.Lookup(setting.key)
		listed := flag != nil && !flag.Hidden
		if !twin || *file.path == "" || !listed {
			continue
		}
		*file.target, err = credential.ReadSecret(*file.path)
		if err != nil {
			return fmt.Errorf("--%s: %w", setting.key, err)
		}
	}
	return nil
}
