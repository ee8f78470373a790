package openedge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// file is a row of _File: a table.
type file struct {
	number      int64
	owner, name string
	// application is false for the system's tables and for change tables.
	application bool
	// maskable says that Dynamic Data Masking is enabled, and can apply to the table.
	maskable bool
	// multiTenant and altered are known once the file has been described. altered is when
	// its definition last changed.
	multiTenant bool
	altered     int64
	// policies are the current one and the previous ones, by id.
	policies map[string]*policy
	current  *policy
	pending  bool
	// fields and indexes are known once the file has been described. Indexes are
	// the active unique ones, the primary first.
	fields  []field
	indexes []*index
}

type index struct {
	// id is that of its row, so an index that is made again may have another.
	id      int64
	name    string
	primary bool
	fields  []string
	// ascending counts the fields in ascending order.
	ascending int
}

// policy is a row of _Cdc-Table-Policy.
type policy struct {
	id, name string
	level    int64
	active   bool
	// changeTable is nil if there is no change table. Its fields from the place
	// firstField on are the captured ones.
	changeTable *file
	firstField  int
	// identifying has an entry for each captured field.
	identifying map[string]bool
}

// The values of _Policy-Instance and _Policy-State.
const (
	currentInstance, pendingInstance = 0, 2
	activeState                      = 0
)

func (f *file) String() string { return f.owner + "." + f.name }
func (f *file) quoted() string { return sqlreader.Quote(f.owner) + "." + sqlreader.Quote(f.name) }

// field returns the zero field if there is none of that name.
func (f *file) field(name string) field {
	if i := slices.IndexFunc(f.fields, func(d field) bool { return strings.EqualFold(d.name, name) }); i >= 0 {
		return f.fields[i]
	}
	return field{}
}

const (
	filesSQL    = `SELECT "_File-Number", "_Owner", "_File-Name", "_Tbl-Type" FROM ` + fileTable + ` ORDER BY "_Owner", "_File-Name"`
	policiesSQL = `SELECT F."_File-Number", P."_Policy-Id", P."_Policy-Name", P."_Policy-Instance", ` + stateColumn + `, P."_Level",
P."_Change-Table-Owner", P."_Change-Tablename", P."_First-User-Field"
FROM ` + policyTable + ` P INNER JOIN ` + fileTable + ` F ON F.ROWID = P."_Source-File-Recid"`
	fieldsSQL = `SELECT F."_File-Number", D."_Field-Name", D."_Data-Type", D."_Field-Physpos", D."_Width", D."_Decimals", D."_Extent", D."_Mandatory",
F."_File-attributes", F."_Last-change"
FROM ` + fileTable + ` F INNER JOIN ` + fieldTable + ` D ON D."_File-recid" = F.ROWID
WHERE F."_File-Number" IN (%s) ORDER BY F."_File-Number", D."_Order"`
	indexesSQL = `SELECT F."_File-Number", I."_Index-Name", CASE WHEN I.ROWID = F."_Prime-Index" THEN 1 ELSE 0 END, D."_Field-Name", X."_Ascending", I.ROWID
FROM ` + fileTable + ` F INNER JOIN ` + indexTable + ` I ON I."_File-recid" = F.ROWID
INNER JOIN ` + indexFieldTable + ` X ON X."_Index-recid" = I.ROWID INNER JOIN ` + fieldTable + ` D ON D.ROWID = X."_Field-recid"
WHERE F."_File-Number" IN (%s) AND I."_Unique" = 1 AND I."_Active" = 1 ORDER BY F."_File-Number", I."_Index-Name", X."_Index-Seq"`
	fieldPoliciesSQL = `SELECT P."_Policy-Id", D."_Field-Name", P."_Identifying-Field"
FROM ` + fieldPolicyTable + ` P INNER JOIN ` + fieldTable + ` D ON D.ROWID = P."_Field-Recid"`
)

func (s *Source) readFiles(ctx context.Context) (files []*file, err error) {
	err = s.db.Query(ctx, filesSQL, nil, func(r sqlreader.Record) error {
		f := &file{number: r[0].Int(), owner: r[1].Text(), name: r[2].Text()}
		f.application = f.number > 0 && strings.EqualFold(r[3].Text(), "T") && !strings.HasPrefix(f.name, "_")
		files = append(files, f)
		return nil
	})
	return files, systemFault(err)
}

func byNumber(files []*file) map[int64]*file {
	numbered := make(map[int64]*file, len(files))
	for _, f := range files {
		numbered[f.number] = f
	}
	return numbered
}

// readPolicies reads the files' policies, without the policies' fields.
func (s *Source) readPolicies(ctx context.Context, files []*file) error {
	numbered, named := byNumber(files), make(map[string]*file, len(files))
	for _, f := range files {
		named[strings.ToLower(f.String())] = f
	}
	return s.db.Query(ctx, policiesSQL, nil, func(r sqlreader.Record) error {
		f, instance := numbered[r[0].Int()], r[3].Int()
		if f == nil {
			return nil // the table is newer than the list of files
		}
		if instance == pendingInstance {
			f.pending = true
			return nil
		}
		p := &policy{id: r[1].Text(), name: r[2].Text(), active: r[4].Int() == activeState, level: r[5].Int(), firstField: int(r[8].Int())}
		p.changeTable = named[strings.ToLower(cmp.Or(r[6].Text(), publicSchema)+"."+r[7].Text())]
		if p.changeTable != nil {
			p.changeTable.application = false
		}
		if f.policies == nil {
			f.policies = map[string]*policy{}
		}
		f.policies[p.id] = p
		if instance == currentInstance {
			f.current = p
		}
		return nil
	})
}

// readApplicationFiles also works before CDC is enabled.
func (s *Source) readApplicationFiles(ctx context.Context) ([]*file, error) {
	files, err := s.readFiles(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.readPolicies(ctx, files); err != nil && !errors.Is(err, source.ErrCatalogChanged) {
		return nil, systemFault(err)
	}
	return slices.DeleteFunc(files, func(f *file) bool { return !f.application }), nil
}

func namesOf(files []*file) []string {
	names := make([]string, len(files))
	for i, f := range files {
		names[i] = f.String()
	}
	return names
}

// numbersPerStatement keeps a list short enough for any planner.
const numbersPerStatement = 500

func listNumbers(numbers []int64) string {
	texts := make([]string, len(numbers))
	for i, number := range numbers {
		texts[i] = strconv.FormatInt(number, 10)
	}
	return strings.Join(texts, ", ")
}

// describeFiles reads the files' fields and indexes.
func (s *Source) describeFiles(ctx context.Context, files []*file) error {
	numbered, numbers := byNumber(files), make([]int64, len(files))
	for i, f := range files {
		numbers[i] = f.number
	}
	for some := range slices.Chunk(numbers, numbersPerStatement) {
		err := s.db.Query(ctx, fmt.Sprintf(fieldsSQL, listNumbers(some)), nil, func(r sqlreader.Record) error {
			f, d := numbered[r[0].Int()], field{
				name: r[1].Text(), dataType: r[2].Text(), place: int(r[3].Int()), width: int(r[4].Int()),
				decimals: int(r[5].Int()), extent: int(r[6].Int()), mandatory: r[7].Int() == 1,
			}
			if r[5].IsNull() {
				d.decimals = mostDecimals
			}
			f.fields = append(f.fields, d)
			// The attributes are an array of logicals, which SQL joins with semicolons.
			f.multiTenant, f.altered = strings.HasPrefix(r[8].Text(), "1"), r[9].Int()
			return nil
		})
		if err == nil {
			err = s.db.Query(ctx, fmt.Sprintf(indexesSQL, listNumbers(some)), nil, func(r sqlreader.Record) error {
				numbered[r[0].Int()].addIndexField(index{id: r[5].Int(), name: r[1].Text(), primary: r[2].Int() == 1}, r[3].Text(), r[4].Int() == 1)
				return nil
			})
		}
		if err != nil {
			return systemFault(err)
		}
	}
	for _, f := range files {
		if i := slices.IndexFunc(f.indexes, func(x *index) bool { return x.primary }); i > 0 {
			f.indexes = slices.Concat(f.indexes[i:i+1], f.indexes[:i], f.indexes[i+1:])
		}
	}
	return nil
}

func (f *file) addIndexField(of index, field string, ascending bool) {
	if len(f.indexes) == 0 || f.indexes[len(f.indexes)-1].name != of.name {
		f.indexes = append(f.indexes, &of)
	}
	x := f.indexes[len(f.indexes)-1]
	x.fields = append(x.fields, field)
	if ascending {
		x.ascending++
	}
}

// readDefinitions describes each table that has a current policy.
func (s *Source) readDefinitions(ctx context.Context) ([]*definition, error) {
	files, err := s.readFiles(ctx)
	if err == nil {
		err = systemFault(s.readPolicies(ctx, files))
	}
	if err != nil {
		return nil, err
	}
	var captured, described []*file
	policies := map[string]*policy{}
	for _, f := range files {
		if f.current == nil {
			continue
		}
		captured = append(captured, f)
		described = append(described, f)
		if f.current.changeTable != nil {
			described = append(described, f.current.changeTable)
		}
		for id, p := range f.policies {
			p.identifying, policies[id] = map[string]bool{}, p
		}
	}
	if err := s.describeFiles(ctx, described); err != nil {
		return nil, err
	}
	err = s.db.Query(ctx, fieldPoliciesSQL, nil, func(r sqlreader.Record) error {
		if p := policies[r[0].Text()]; p != nil {
			p.identifying[r[1].Text()] = r[2].Int() != 0
		}
		return nil
	})
	if err != nil {
		return nil, systemFault(err)
	}
	masking, err := s.findMasking(ctx, captured)
	if err != nil {
		return nil, err
	}
	fixed, definitions := matchAny(s.cfg.FixedKeys, namesOf(captured)), make([]*definition, len(captured))
	for i, f := range captured {
		definitions[i] = define(f, fixed[i], masking)
	}
	return definitions, nil
}

// matchAny says of each name whether a pattern selects it.
func matchAny(patterns, names []string) []bool {
	matched := make([]bool, len(names))
	for _, pattern := range patterns {
		for _, i := range source.Match(pattern, names) {
			matched[i] = true
		}
	}
	return matched
}

// Tables lists those with a current policy, active or not, in six or seven statements.
func (s *Source) Tables(ctx context.Context) ([]source.Table, error) {
	definitions, err := s.readDefinitions(ctx)
	if err != nil {
		return nil, err
	}
	tables, listed := make([]source.Table, len(definitions)), make(map[string]*definition, len(definitions))
	for i, d := range definitions {
		tables[i], listed[d.capture.ID] = d.listing(), d
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listed = listed
	return tables, nil
}

// definitionOf finds a capture in the last listing.
func (s *Source) definitionOf(capture *source.Capture) (*definition, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if d := s.listed[capture.ID]; d != nil && d.capture.Version == capture.Version {
		return d, nil
	}
	return nil, changedDefinition(capture)
}

func changedDefinition(capture *source.Capture) error {
	return source.Errorf(source.ErrCatalogChanged, "the table or the policy behind %s has changed", capture.Name)
}

// Untracked maps the tables without a current policy to what would give them
// one. That is a comment, as SQL cannot do it.
func (s *Source) Untracked(ctx context.Context) (map[string]string, error) {
	files, err := s.readApplicationFiles(ctx)
	untracked := map[string]string{}
	for _, f := range files {
		switch {
		case f.current != nil:
		case f.pending:
			untracked[f.String()] = "-- activate its pending CDC policy, with OpenEdge Management or ABL"
		default:
			untracked[f.String()] = "-- give it an active CDC policy of level 3, with OpenEdge Management or ABL; `ctcast setup-sql` says how"
		}
	}
	return untracked, err
}
