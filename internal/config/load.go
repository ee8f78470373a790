package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

const (
	envPrefix = "CTCAST_"
	fileKey   = "config"
)

// AddFlags gives a command the flags of some groups.
func (s *Settings) AddFlags(flags *pflag.FlagSet, groups ...Group) {
	flags.SortFlags = false
	for _, group := range groups {
		for _, setting := range s.table {
			if setting.group == group {
				setting.addTo(flags)
			}
		}
	}
}

// BorrowFlags gives a command single flags from the groups of others.
func (s *Settings) BorrowFlags(flags *pflag.FlagSet, keys ...string) {
	for _, setting := range s.table {
		if slices.Contains(keys, setting.slot()) {
			setting.addTo(flags)
		}
	}
}

func (s setting) addTo(flags *pflag.FlagSet) {
	flag := flags.VarPF(s.value, s.flagName(), "", s.usage)
	if s.value.Type() == toggleKind {
		flag.NoOptDefVal = "true"
	}
}

// Load fills in what the parsed flags left unset from environ, which is in the
// form of os.Environ, and then from the file. It checks the whole file, also the
// keys of other commands.
func (s *Settings) Load(flags *pflag.FlagSet, environ []string) error {
	settled := make(map[string]bool)
	for _, setting := range s.table {
		if flag := flags.Lookup(setting.flagName()); flag != nil && flag.Changed && flag.Value == setting.value {
			settled[setting.slot()] = true
		}
	}
	byFlag, variables := maps.Clone(settled), variablesOf(environ)
	for _, setting := range s.table {
		name := envName(setting.key)
		if text := variables[name]; text != "" && !byFlag[setting.slot()] {
			if err := setting.value.Set(text); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			settled[setting.slot()] = true
		}
	}
	if s.file != "" {
		if err := s.loadFile(settled); err != nil {
			return fmt.Errorf("%s: %w", s.file, err)
		}
	}
	return s.readSecretFiles(flags)
}

// Require fails unless each of the named settings has a value.
func (s *Settings) Require(keys ...string) error {
	var missing []string
	for _, setting := range s.table {
		if slices.Contains(keys, setting.key) && setting.value.String() == "" {
			missing = append(missing, fmt.Sprintf("--%s (%s)", setting.flagName(), setting.usage))
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("missing %s; give each as a flag, a %s variable or a key in the --config file",
		strings.Join(missing, ", "), envPrefix)
}

// Misspelt describes the variables that nearly name a setting. They are not
// errors, since Kubernetes makes such variables for a service named ctcast.
func (s *Settings) Misspelt(environ []string) []string {
	names := make([]string, len(s.table))
	for i, setting := range s.table {
		names[i] = envName(setting.key)
	}
	var warnings []string
	for name := range variablesOf(environ) {
		if slices.Contains(names, name) {
			continue
		}
		const mostSlips = 2
		if meant, slips := nearest(name, names); slips <= mostSlips && slips < len(name[len(envPrefix):])/2 {
			warnings = append(warnings, fmt.Sprintf("%s is not a setting and is ignored; did you mean %s?", name, meant))
		}
	}
	slices.Sort(warnings)
	return warnings
}

func envName(key string) string {
	return envPrefix + strings.ToUpper(strings.ReplaceAll(key, "-", "_"))
}

// variablesOf returns ctcast's variables by their names in capitals. Of two
// spellings, the one that is in capitals wins.
func variablesOf(environ []string) map[string]string {
	variables := make(map[string]string)
	for _, entry := range environ {
		name, text, _ := strings.Cut(entry, "=")
		upper := strings.ToUpper(name)
		if _, seen := variables[upper]; strings.HasPrefix(upper, envPrefix) && (!seen || name == upper) {
			// An env file saved on Windows leaves a carriage return.
			variables[upper] = strings.TrimSuffix(text, "\r")
		}
	}
	return variables
}
