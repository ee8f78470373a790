package drift_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
)

// The workload never writes the cold rows, whose ids are 1 to coldRows. So it
// cannot hide what an event did to them.
const coldRows, firstHotID = 6, 100

// table is what the test knows of a table in the source.
type table struct {
	// name is today's, without the schema.
	name     string
	instance string
	// columns are those that are captured.
	columns []column
	key     string
	storage string
	// hot are the ids of the rows that the workload writes.
	hot []int
	publication
}

// publication is what goes with a table's first name.
type publication struct {
	// firstName is also the table's name in the settings and in the target.
	firstName, topic string
	settings         tableSettings
	deselected       bool
	// flawed says that its topic has at some time lost its start, or got a stranger's record.
	flawed bool
	// hidden is a value of an excluded or masked column, if there is one.
	hidden string
}

type column struct {
	name, sqlType string
	required      bool
}

type tableSettings struct {
	Topic         string         `json:"topic,omitempty"`
	Shared        bool           `json:"shared-topic,omitempty"`
	Origin        string         `json:"origin,omitempty"`
	Key           []string       `json:"key,omitempty"`
	KeyUniqueness string         `json:"key-uniqueness,omitempty"`
	Exclude       []string       `json:"exclude,omitempty"`
	Where         string         `json:"where,omitempty"`
	Mask          map[string]int `json:"mask,omitempty"`
}

func (c column) String() string {
	if c.required {
		return c.name + " " + c.sqlType + " NOT NULL"
	}
	return c.name + " " + c.sqlType + " NULL"
}

func (t *table) String() string { return "dbo." + t.name }

// id is that of the table's record in the state.
func (t *table) id() string { return strings.TrimSuffix(t.topic+"/"+t.settings.Origin, "/") }

func (w *world) shareTopic(tables ...*table) {
	for _, t := range tables {
		t.topic = w.Name + ".shared"
		t.settings = tableSettings{Topic: t.topic, Shared: true, Origin: "from-" + t.firstName}
	}
}

// recordsOf returns a table's records, which in a shared topic have its origin in their keys.
func (w *world) recordsOf(t *table) []*kgo.Record {
	return slices.DeleteFunc(w.Records(t.topic), func(r *kgo.Record) bool { return !bytes.Contains(r.Key, []byte(t.settings.Origin)) })
}

func (t *table) sharesKey() bool { return t.settings.KeyUniqueness == "shared" }

func (t *table) column(name string) *column {
	return &t.columns[slices.IndexFunc(t.columns, func(c column) bool { return c.name == name })]
}

// publishedRows returns what follows FROM in a query of the rows that the topic must have.
func (t *table) publishedRows() string {
	if t.settings.Where == "" {
		return t.String()
	}
	return t.String() + " WHERE " + t.settings.Where
}

// published returns the columns that the topic must have right.
func (t *table) published() (names []string) {
	for _, c := range t.columns {
		if !slices.Contains(t.settings.Exclude, c.name) && t.settings.Mask[c.name] == 0 {
			names = append(names, c.name)
		}
	}
	return names
}

func (w *world) createTables() {
	w.execf(`CREATE LOGIN %[1]s WITH PASSWORD = '%s'; CREATE USER %[1]s FOR LOGIN %[1]s; GRANT VIEW DATABASE STATE TO %[1]s;
		CREATE PARTITION FUNCTION by_id (int) AS RANGE RIGHT FOR VALUES (3, %[3]d);
		CREATE PARTITION SCHEME by_id AS PARTITION by_id ALL TO ([PRIMARY])`, login, password, firstHotID)
	if w.random.IntN(2) == 0 {
		w.execf("GRANT VIEW DEFINITION TO %s", login)
	}
	w.orders = w.newTable("orders", "id", "ON by_id (id)")
	w.users = w.newTable("users", "id", "")
	w.badges = w.newTable("badges", "tag", "")
	w.stock = w.newTable("stock", "", "")
	w.stock.settings = tableSettings{Key: []string{"id"}, KeyUniqueness: "vouched"}
	w.visits = w.newTable("visits", "id", "")
	w.visits.settings = tableSettings{Key: []string{"shelf"}, KeyUniqueness: "shared"}
	w.execf("GRANT SELECT ON SCHEMA::cdc TO %s", login)
}

func (w *world) newTable(name, key, storage string) *table {
	t := &table{name: name, key: key, storage: storage, columns: []column{
		{"id", "int", true},
		{"tag", "varchar(8)", true},
		{"n", "int", true},
		{"grade", "int", true},
		{"note", "varchar(20)", false},
		{"city", "varchar(20)", false},
		{"stamp", "datetime2(6)", false},
		{"price", "decimal(9,4)", false},
		{"secret", "varchar(20)", false},
		{"shelf", "int", false},
		{"spare", "int", false},
	}}
	t.firstName, t.topic = name, w.Topic(t.String())
	w.create(t)
	w.enableCDC(t)
	return t
}

// create makes the table with new cold rows, and lets ctcast read it.
func (w *world) create(t *table) {
	w.createEmpty(t, t.name, t.storage)
	script := fmt.Sprintf("GRANT SELECT ON %s TO %s;", t, login)
	for id := 1; id <= coldRows; id++ {
		script += t.insert(id, w.next())
	}
	w.Exec(script)
}

func (w *world) createEmpty(t *table, name, storage string) {
	var definition []string
	for _, c := range t.columns {
		definition = append(definition, c.String())
	}
	if t.key == "id" {
		definition = append(definition, "PRIMARY KEY (id)", "UNIQUE (id, note)")
	} else if t.key != "" {
		definition = append(definition, fmt.Sprintf("CONSTRAINT %s UNIQUE (%s)", w.newName("unique"), t.key))
	}
	w.execf("CREATE TABLE dbo.%s (%s) %s", name, strings.Join(definition, ", "), storage)
}

func (w *world) enableCDC(t *table) {
	t.instance = w.newName("instance")
	w.enableCDCAgain(t)
}

func (w *world) enableCDCAgain(t *table) {
	w.EnableCDC(t.String(), "@capture_instance = "+harness.QuoteText(t.instance), "@supports_net_changes = 0")
}

// delicateValues are changed by rounding and by another code page.
const delicateValues = `N'Åre Жук', '2031-03-04T01:02:03.456789', 12.3456`

func (t *table) insert(id, n int) string {
	return fmt.Sprintf("INSERT %s (id, tag, n, grade, note, city, stamp, price) VALUES (%d, 'k%[2]d', %d, 7, 'new', %s);", t, id, n, delicateValues)
}

// changes returns statements that insert a hot row, update one and mostly delete another.
func (w *world) changes(t *table, random *rand.Rand) []string {
	const fewestHot = 5
	id := firstHotID + w.next()
	t.hot = append(t.hot, id)
	statements := []string{t.insert(id, 0), fmt.Sprintf("UPDATE %s SET n = %d, shelf = %[2]d %% 3 WHERE id = %[3]d;", t, id, t.hot[random.IntN(len(t.hot))])}
	if len(t.hot) > fewestHot && random.IntN(8) > 0 {
		i := random.IntN(len(t.hot) - 1)
		statements = append(statements, fmt.Sprintf("DELETE %s WHERE id = %d;", t, t.hot[i]))
		t.hot = slices.Delete(t.hot, i, i+1)
	}
	return statements
}

// write commits one transaction on all tables.
func (e *event) write() {
	e.t.Helper()
	var statements []string
	for _, t := range e.tables() {
		statements = append(statements, e.changes(t, e.workload)...)
	}
	e.execf("BEGIN TRANSACTION; %s COMMIT", strings.Join(statements, " "))
}

// writeBeside starts single statements beside the event. The returned function waits for them.
func (e *event) writeBeside() (wait func()) {
	const errNoSuchTable = 208
	var statements []string
	for _, t := range e.tables() {
		statements = append(statements, e.changes(t, e.workload)...)
	}
	e.workload.Shuffle(len(statements), func(i, j int) { statements[i], statements[j] = statements[j], statements[i] })
	failed := make(chan error, 1)
	go func() {
		defer close(failed)
		for _, statement := range statements {
			if err := e.TryExec(statement); err != nil && harness.ErrorNumber(err) != errNoSuchTable {
				failed <- fmt.Errorf("%s: %w", statement, err)
				return
			}
		}
	}()
	return func() { e.must(<-failed) }
}
