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
	sections := sectionsOf(s.table)
	for _, group := range groups {
		for _, setting := range s.table {
			if setting.group == group {
				s.addFlag(flags, setting, sections[setting.key])
			}
		}
	}
}

// BorrowFlags gives a command single flags from the groups of others.
func (s *Settings) BorrowFlags(flags *pflag.FlagSet, keys ...string) {
	flags.SortFlags = false
	sections := sectionsOf(s.table)
	for _, setting := range s.table {
		if slices.Contains(keys, setting.slot()) {
			s.addFlag(flags, setting, sections[setting.key])
		}
	}
}

func (s *Settings) addFlag(flags *pflag.FlagSet, setting setting, section Section) {
	flag := flags.VarPF(recorded{setting.value, setting.key, s.flagTexts}, setting.flagName(), "", setting.usage)
	flag.Annotations = map[string][]string{sectionAnnotation: {string(section)}}
	if setting.value.Type() == toggleKind {
		flag.NoOptDefVal = "true"
	}
}

// recorded keeps what a flag was given, for the pipelines that a file may list.
type recorded struct {
	pflag.Value
	key   string
	texts map[string][]string
}

func (r recorded) Set(text string) error {
	r.texts[r.key] = append(r.texts[r.key], text)
	return r.Value.Set(text)
}

// Load fills in what the parsed flags left unset from environ, which is in the
// form of os.Environ, and then from the file. It checks the whole file, also the
// keys of other commands.
func (s *Settings) Load(flags *pflag.FlagSet, environ []string) error {
	s.flags, s.environ = flags, environ
	settled, variables := make(map[string]bool), variablesOf(environ)
	for _, setting := range s.table {
		if s.flagTexts[setting.key] != nil {
			settled[setting.slot()] = true
		}
	}
	if err := s.loadVariables(variables, "", settled); err != nil {
		return err
	}
	if s.file != "" {
		if err := s.loadFile(variables, settled); err != nil {
			return fmt.Errorf("%s: %w", s.file, err)
		}
	}
	if err := s.refuseForeign(flags); err != nil {
		return err
	}
	s.named = settled[nameKey]
	if s.named {
		if err := s.keepNamed(); err != nil {
			return err
		}
	}
	if len(s.listed) > 1 && s.flagTexts["source"] != nil {
		return fmt.Errorf("--source would give every pipeline the same database; pick one with --name: %s", strings.Join(Names(s.listed), ", "))
	}
	if err := s.refuseIdle(flags); err != nil {
		return err
	}
	for _, p := range s.listed {
		if err := p.readSecretFiles(flags); err != nil {
			return fmt.Errorf("pipeline %s: %w", p.Pipeline.Name, err)
		}
	}
	return s.readSecretFiles(flags)
}

// repeatFlags applies the flags that another Settings was given, and settles them.
func (s *Settings) repeatFlags(texts map[string][]string, settled map[string]bool) error {
	for _, setting := range s.table {
		if setting.key == nameKey {
			continue
		}
		for _, text := range texts[setting.key] {
			if err := setting.value.Set(text); err != nil {
				return fmt.Errorf("--%s: %w", setting.flagName(), err)
			}
			settled[setting.slot()] = true
		}
	}
	return nil
}

// loadVariables applies the variables that have a suffix, and settles them.
func (s *Settings) loadVariables(variables map[string]string, suffix string, settled map[string]bool) error {
	before := maps.Clone(settled)
	for _, setting := range s.table {
		name := envName(setting.key) + suffix
		if variables[name] == "" || before[setting.slot()] || setting.isOnlyFlag() {
			continue
		}
		if setting.key == whereKey {
			return fmt.Errorf("%s: %w", name, errStrayWhere)
		}
		if suffix != "" && !setting.perPipeline() {
			return fmt.Errorf("%s: the setting is the same for all pipelines; use %s", name, envName(setting.key))
		}
		if err := setting.value.Set(variables[name]); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		settled[setting.slot()] = true
	}
	return nil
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
	return fmt.Errorf("missing %s; a setting can be a flag, a %s variable or a key in the --config file",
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
		if general, pipeline, own := strings.Cut(name, "__"); own {
			ofFleet := slices.ContainsFunc(s.fleets, func(d *Databases) bool { return d.fitsSuffix("__" + pipeline) })
			if len(s.suffixes) == 0 {
				warnings = append(warnings, name+" is ignored, as no --config file lists pipelines")
			} else if !slices.Contains(names, general) || !ofFleet && !slices.Contains(s.suffixes, "__"+pipeline) {
				warnings = append(warnings, fmt.Sprintf("%s is not a setting of a listed pipeline and is ignored; did you mean %s%s?",
					name, Nearest(general, names), Nearest(pipeline, s.suffixes)))
			}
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
