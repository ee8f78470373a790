package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/producer"
)

const listFile = `brokers: k:1
tables: [dbo.*]
batch-rows: 1
table-settings:
  dbo.users: {columns: [id, name], partitions: 2}
  dbo.log: {key: []}
pipelines:
  - name: shop
    source: sqlserver://db?database=shop
  - name: eu-crm
    source: sqlserver://db?database=crm
    tables: [dbo.users]
    batch-rows: 2
    table-settings:
      dbo.users: {Partitions: 3}
      dbo.notes: {topic: notes}
`

func TestAnEntryOverridesTheTopOfTheFile(t *testing.T) {
	all := input{file: listFile}.mustLoad(t).Pipelines()
	equal(t, Names(all), []string{"shop", "eu-crm"})
	shop, crm := all[0], all[1]
	equal(t, [][]string{shop.Brokers, crm.Brokers}, [][]string{{"k:1"}, {"k:1"}})
	equal(t, [][]string{shop.Pipeline.Tables, crm.Pipeline.Tables}, [][]string{{"dbo.*"}, {"dbo.users"}})
	equal(t, crm.Source.URL, "sqlserver://db?database=crm")
	equal(t, shop.Pipeline.TableSettings["dbo.users"].Partitions, 2)
	// Columns that the top leaves out stay out.
	equal(t, crm.Pipeline.TableSettings, map[string]producer.TableSettings{
		"dbo.users": {Columns: []string{"id", "name"}, Partitions: 3}, "dbo.log": {Key: []string{}}, "dbo.notes": {Topic: "notes"},
	})
}

func TestAnEntryCannotUnhideWhatTheTopOfTheFileHides(t *testing.T) {
	const file = `table-settings:
  '*': {exclude: [tax_id], hash: [email], where: a = 1 OR b = 2}
  dbo.log: {where: c = 3}
pipelines:
  - name: shop
    table-settings:
      '*': {exclude: [notes, tax_id], hash: [phone], where: d = 4}
      dbo.log: {partitions: 2}
`
	equal(t, input{file: file}.mustLoad(t).Pipelines()[0].Pipeline.TableSettings, map[string]producer.TableSettings{
		"*":       {Exclude: []string{"notes", "tax_id"}, Hash: []string{"phone", "email"}, Where: "d = 4", InheritedWhere: "a = 1 OR b = 2"},
		"dbo.log": {Partitions: 2, Where: "c = 3"},
	})
}

func TestWhatIsSaidOfOnePipelineBeatsAVariableButNotAFlag(t *testing.T) {
	for want, in := range map[[2]int]input{
		{1, 2}: {},
		{3, 2}: {environ: []string{"CTCAST_BATCH_ROWS=3"}},
		{3, 4}: {environ: []string{"CTCAST_BATCH_ROWS=3", "CTCAST_BATCH_ROWS__EU_CRM=4"}},
		{5, 5}: {environ: []string{"CTCAST_BATCH_ROWS__EU_CRM=4"}, args: []string{"--batch-rows=5"}},
	} {
		in.file = listFile
		all := in.mustLoad(t).Pipelines()
		equal(t, [2]int{all[0].Pipeline.BatchRows, all[1].Pipeline.BatchRows}, want)
	}
	equal(t, input{file: listFile, args: []string{"--tables=a", "--tables=b"}}.mustLoad(t).Pipelines()[1].Pipeline.Tables, []string{"a", "b"})
}

func TestEachPipelineGetsItsOwnPassword(t *testing.T) {
	file := fmt.Sprintf("pipelines:\n- {name: a, source-password-file: '%s'}\n- {name: b, source-password-file: absent}\n- {name: c}", secretFile(t, "of a\n"))
	var passwords []string
	for _, p := range (input{file: file, environ: []string{"CTCAST_SOURCE_PASSWORD=shared", "CTCAST_SOURCE_PASSWORD__B=of b"}}).mustLoad(t).Pipelines() {
		passwords = append(passwords, p.Source.Password)
	}
	equal(t, passwords, []string{"of a", "of b", "shared"})
	input{file: file}.mustFail(t, "pipeline b: --source-password-file: cannot read")
	input{file: file, args: []string{"--name=a"}}.mustLoad(t)
}

func TestNamePicksAPipeline(t *testing.T) {
	equal(t, Names(input{file: listFile, args: []string{"--name=eu-crm", "--source=s"}}.mustLoad(t).Pipelines()), []string{"eu-crm"})
	equal(t, Names(input{file: listFile, environ: []string{"CTCAST_NAME=shop"}}.mustLoad(t).Pipelines()), []string{"shop"})
	input{file: listFile, args: []string{"--name=shpo"}}.mustFail(t, `the nearest is "shop"`)
	input{file: listFile, args: []string{"--source=s"}}.mustFail(t, "pick one with --name: shop, eu-crm")
}

func TestAVariableThatReachesNoPipelineIsPointedOut(t *testing.T) {
	s := input{file: listFile, args: []string{"--name=shop"}}.mustLoad(t)
	equal(t, s.Misspelt([]string{"CTCAST_SOURCE_PASSWORD__EU_CRM=x", "CTCAST_SOURCE_PASSWORD__SHPO=x"}),
		[]string{"CTCAST_SOURCE_PASSWORD__SHPO is not a setting of a listed pipeline and is ignored; did you mean CTCAST_SOURCE_PASSWORD__SHOP?"})
	input{file: listFile, environ: []string{"CTCAST_BROKERS__SHOP=k:2"}}.mustFail(t, "use CTCAST_BROKERS")
}

func TestFaultsInTheListNameTheirLine(t *testing.T) {
	entries := func(n int) (list string) {
		for i := range n {
			list += fmt.Sprintf("- name: p%d\n", i)
		}
		return "pipelines:\n" + list
	}
	equal(t, len(input{file: entries(MaxPipelines)}.mustLoad(t).Pipelines()), MaxPipelines)
	for _, c := range [][2]string{
		{"pipeline:\n- name: a", `line 1: unknown key "pipeline"; the nearest valid one is "pipelines"`},
		{"pipelines:\n- names: a", `line 2: unknown key "names"; the nearest valid one is "name"`},
		{"pipelines:\n- source: s", "line 2: the pipeline has no name"},
		{"pipelines:\n- name: a b", "line 2: name: expected at most 240 letters"},
		{"pipelines:\n- name: a-b\n- name: A_b", "line 3: the pipeline on line 2 is already named"},
		{"pipelines:\n- name: a\n  batch-rows: many", "line 3: batch-rows: expected a whole number"},
		{"pipelines:\n- name: a\n  brokers: k:1", "line 3: brokers: it is the same for all pipelines"},
		{"pipelines:\n- name: a\n  until-caught-up: true", "line 3: until-caught-up: it is the same for all pipelines"},
		{"table-settings: {t: {topic: a}}\npipelines:\n- name: a\n  table-settings:\n    t: {colums: a}", `line 5: unknown key "colums"`},
		{"table-settings: {t: {topic: a}}\npipelines:\n- name: a\n  table-settings:\n    t: {}\n    t: {}", "line 6: \"t\" is already set"},
		{"name: a\npipelines:\n- name: a", "line 1: with a list of pipelines"},
		{"pipelines: []", "line 1: pipelines: expected a list"},
		{"pipelines:\n  a: {}", "line 1: pipelines: expected a list"},
		{"pipelines: [a]", "line 1: expected lines of `key: value`"},
		{entries(MaxPipelines + 1), "over the limit of 2000"},
		{"source: " + strings.Repeat("x", 1<<19) + "\n" + entries(40), "over the limit of 16 MiB"},
	} {
		input{file: c[0]}.mustFail(t, c[1])
	}
}
