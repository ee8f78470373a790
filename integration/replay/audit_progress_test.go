package replay_test

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/internal/consumer/audit"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source/sqlserver"
)

func TestAuditReportsItsProgressThroughTheTopicAndTheSource(t *testing.T) {
	r := rig.New(t)
	r.CreateIDTables("dbo.large")
	r.InsertIDs("dbo.large", 1, 2000)
	r.CatchUp()
	state, err := statelog.Read(t.Context(), r.Kafka, r.Name)
	r.Must(err)
	database, err := sqlserver.New(sqlserver.Config{URL: r.SourceURL})
	r.Must(err)
	defer func() { r.Must(database.Close()) }()
	registry, err := schema.NewRegistry(r.RegistryURL)
	r.Must(err)

	var reports []string
	options := audit.Options{
		Source: database, Kafka: []kgo.Opt{kgo.SeedBrokers(r.Brokers)}, Schemas: registry, Pipeline: r.Name,
		Logger: slog.New(slog.DiscardHandler), FenceTimeout: time.Minute, LagTimeout: time.Minute,
		Progress: func(p audit.Progress) {
			reports = append(reports, fmt.Sprintf("%s %s %d/%d %t", p.Table, p.Side, p.Rows, p.Estimate, p.Done))
		},
	}
	r.Must(audit.Run(t.Context(), options, state.Tables, func(audit.Result) error { return nil }))
	for _, want := range []string{"dbo.large topic 1000/2000 false", "dbo.large topic 2000/2000 true", "dbo.large source 2000/2000 true"} {
		if !slices.Contains(reports, want) {
			t.Errorf("%q is not among %q", want, reports)
		}
	}
}
