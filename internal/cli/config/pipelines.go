package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	pipelinesKey = "pipelines"
	nameKey      = "name"
	// MaxPipelines limits the entries of a file, and the pipelines that they stand for.
	MaxPipelines = 2000
	// maxExpandedBytes limits the size of a file once its aliases are written out and its
	// top-level settings are repeated for each pipeline.
	maxExpandedBytes = 16 << 20
)

// Pipelines returns the settings of each entry that the file lists, or of
// the pipeline that --name picks. Without a list, there is only s itself.
func (s *Settings) Pipelines() []*Settings {
	if len(s.listed) == 0 {
		return []*Settings{s}
	}
	return s.listed
}

// NamesNoPipeline reports whether the settings only say how to reach Kafka and the registry.
func (s *Settings) NamesNoPipeline() bool {
	return !s.named && len(s.listed) == 0 && s.Source.URL == ""
}

// EntryOf returns the entry that stands for a pipeline, or nil. Settings that name none stand for any.
func (s *Settings) EntryOf(pipeline string) *Settings {
	var fleet *Settings
	for _, entry := range s.Pipelines() {
		if entry.Databases == nil && (entry.Pipeline.Name == pipeline || s.NamesNoPipeline()) {
			return entry
		}
		if fleet == nil && entry.Databases != nil && entry.Databases.DatabaseOf(pipeline) != "" {
			fleet = entry
		}
	}
	return fleet
}

// File returns the path that --config gave, or "".
func (s *Settings) File() string { return s.file }

// keepNamed drops the listed pipelines that --name does not pick.
func (s *Settings) keepNamed() error {
	if len(s.listed) == 0 {
		return nil
	}
	s.picked = true
	names := Names(s.listed)
	if i := slices.Index(names, s.Pipeline.Name); i >= 0 {
		s.listed = s.listed[i : i+1]
		return nil
	}
	for _, fleet := range s.fleets {
		if database := fleet.DatabaseOf(s.Pipeline.Name); database != "" {
			pipeline, err := fleet.Settings(database)
			s.listed = []*Settings{pipeline}
			return err
		}
	}
	problem := fmt.Sprintf("%s lists no pipeline %.100q, which --name or %s asks for", s.file, s.Pipeline.Name, envName(nameKey))
	for _, fleet := range s.fleets {
		if fleet.Match(s.Pipeline.Name) {
			return fmt.Errorf("%s; the pipeline of a database with that name is %q", problem, fleet.PipelineOf(s.Pipeline.Name))
		}
	}
	if len(s.fleets) > 0 {
		return fmt.Errorf("%s; `ctcast status` shows their names", problem)
	}
	return fmt.Errorf("%s; the nearest is %q", problem, Nearest(s.Pipeline.Name, names))
}

// Names returns the names of pipelines.
func Names(pipelines []*Settings) []string {
	names := make([]string, len(pipelines))
	for i, p := range pipelines {
		names[i] = p.Pipeline.Name
	}
	return names
}

// perPipeline reports whether pipelines of one process may differ in a setting.
func (s setting) perPipeline() bool {
	switch s.key {
	case "until-caught-up", "listen", "stuck-after", "group", "group-timeout":
		return false
	case nameKey:
		return true
	}
	return slices.Contains([]Group{Source, Run, Replay, Naming, Audit, Setup}, s.group) || strings.HasPrefix(s.key, "registry")
}

// readPipelines gives each entry of the file's list its own Settings.
func (s *Settings) readPipelines(root *yaml.Node, variables map[string]string) error {
	key, list := lookUp(root, pipelinesKey, fold)
	switch name, _ := lookUp(root, nameKey, fold); {
	case key == nil:
		return nil
	case name != nil:
		return errorAt(name, "with a list of pipelines, each entry has its own name; remove this one, and pick a pipeline with --name")
	case list.Kind != yaml.SequenceNode || len(list.Content) == 0:
		return errorAt(key, "pipelines: expected a list, each entry beginning with `- name: `")
	case len(list.Content) > MaxPipelines:
		return errorAt(key, "there are %d pipelines, over the limit of %d; divide them among several files", len(list.Content), MaxPipelines)
	}
	top := without(root, key)
	budget := maxExpandedBytes
	firstLines := make(map[string]int)
	for _, item := range list.Content {
		entry := resolve(item)
		if !spend(&budget, top, 0) || !spend(&budget, entry, 0) {
			return errorAt(item, "with aliases and shared settings written out, the pipelines are over the limit of 16 MiB; divide them among several files")
		}
		p, err := s.readEntry(top, entry, variables)
		if err != nil {
			return err
		}
		suffix := variableSuffix(p.Pipeline.Name)
		if first, seen := firstLines[suffix]; seen {
			return errorAt(item, "the pipeline on line %d is already named %q, apart from case and punctuation; rename one of them", first, p.Pipeline.Name)
		}
		firstLines[suffix] = item.Line
		s.listed, s.suffixes = append(s.listed, p), append(s.suffixes, suffix)
		if p.Databases != nil {
			s.fleets = append(s.fleets, p.Databases)
		}
	}
	return nil
}

// readEntry returns the settings of a pipeline, or of an entry with Databases.
func (s *Settings) readEntry(top, entry *yaml.Node, variables map[string]string) (*Settings, error) {
	name, err := s.entryName(entry)
	if err != nil {
		return nil, err
	}
	databases, err := readDatabases(entry, name)
	if err != nil {
		return nil, err
	}
	p, err := s.readPipeline(top, entry, variables, name)
	if err != nil {
		return nil, err
	}
	// A pipeline need not start again because its entry matches other databases too.
	p.Revision = revisionOf(func(key string) bool { return key != fold(databasesKey) && key != fold(excludeDatabasesKey) }, top, entry)
	if databases == nil {
		return p, nil
	}
	if err := p.checkForDatabases(); err != nil {
		return nil, errorAt(entry, "%w", err)
	}
	p.Databases = databases
	databases.read = func(pipeline string) (*Settings, error) {
		if err := s.checkApart(pipeline, name, variables); err != nil {
			return nil, err
		}
		one, err := s.readPipeline(top, entry, variables, pipeline, name)
		if err != nil {
			return nil, err
		}
		one.Revision = p.Revision
		return one, one.readSecretFiles(s.flags)
	}
	return p, nil
}

// readPipeline takes each setting from the first place that has it. What is
// said of one pipeline comes before a variable for all, so that a stray
// CTCAST_SOURCE cannot point it at another database. The names are the
// pipeline's, and then its entry's if that is another.
func (s *Settings) readPipeline(top, entry *yaml.Node, variables map[string]string, names ...string) (_ *Settings, err error) {
	p := New()
	p.Pipeline.Name = names[0]
	settled := map[string]bool{nameKey: true}
	if err := p.repeatFlags(s.flagTexts, settled); err != nil {
		return nil, err
	}
	for _, name := range names {
		if err := p.loadVariables(variables, variableSuffix(name), settled); err != nil {
			return nil, err
		}
	}
	if err := p.loadEntry(entry, settled); err != nil {
		return nil, err
	}
	if err := p.loadVariables(variables, "", settled); err != nil {
		return nil, err
	}
	if err := readFields(top, append(p.fields(settled), skip(tableSettingsKey))); err != nil {
		return nil, err
	}
	_, shared := lookUp(top, tableSettingsKey, fold)
	_, own := lookUp(entry, tableSettingsKey, fold)
	if tables := overlay(shared, own, asIs, fold); tables != nil {
		err = p.readTableSettings(tables)
	}
	if err != nil {
		return nil, err
	}
	// An entry adds to the columns and rows that the file's top level hides.
	for pattern, top := range s.Pipeline.TableSettings {
		table := p.Pipeline.TableSettings[pattern]
		table.Exclude, table.Hash = union(table.Exclude, top.Exclude), union(table.Hash, top.Hash)
		inheritMasks(&table, top)
		if table.Where != top.Where { // an entry that sets none already has the top's
			table.InheritedWhere = top.Where
		}
		p.Pipeline.TableSettings[pattern] = table
	}
	return p, nil
}

func union(names, more []string) []string {
	has := make(map[string]bool, len(names))
	for _, name := range names {
		has[name] = true
	}
	return append(names, slices.DeleteFunc(slices.Clone(more), func(name string) bool { return has[name] })...)
}

func (s *Settings) entryName(entry *yaml.Node) (string, error) {
	var name string
	// A mistyped key is the likeliest reason for a missing name, so the keys come first.
	fields := []field{valueField(nameKey, text(&name, "name")), skip(tableSettingsKey), skip(databasesKey), skip(excludeDatabasesKey)}
	for _, setting := range s.table {
		if setting.perPipeline() {
			fields = append(fields, skip(setting.key))
		} else {
			fields = append(fields, field{setting.key, refuseInEntry})
		}
	}
	if err := readFields(entry, fields); err != nil {
		return "", err
	}
	key, _ := lookUp(entry, nameKey, fold)
	if key == nil {
		return "", errorAt(entry, "the pipeline has no name; add `name: `")
	}
	if err := checkEntryName(name); err != nil {
		return "", errorAt(key, "name: %w", err)
	}
	return name, nil
}

func refuseInEntry(*yaml.Node) error {
	return errors.New("it is the same for all pipelines; move it to the top of the file")
}

func (s *Settings) loadEntry(entry *yaml.Node, settled map[string]bool) error {
	if err := readFields(entry, append(s.fields(settled), skip(tableSettingsKey), skip(databasesKey), skip(excludeDatabasesKey))); err != nil {
		return err
	}
	for _, setting := range s.table {
		if key, _ := lookUp(entry, setting.key, fold); key != nil {
			settled[setting.slot()] = true
		}
	}
	return nil
}

// variableSuffix ends the variables that are for one pipeline.
func variableSuffix(pipeline string) string {
	return "__" + strings.ToUpper(strings.NewReplacer("-", "_", ".", "_", "{", "", "}", "").Replace(pipeline))
}
