package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/offsets"
)

func (a *app) pauseCommand() *cobra.Command {
	return a.withRequest(offsets.Pause, &cobra.Command{
		Use:   "pause TABLE...",
		Short: "Stop publishing tables until they are resumed",
		Long: `Stop publishing some tables, while the others go on. They keep their positions, and
stay paused through restarts. Resume them before the source's cleanup removes the
changes that wait; this command and "ctcast status" say how long that is.` + requestHelp,
		Example: `  ctcast pause dbo.orders --brokers kafka:9092
  ctcast pause 'sales.*' --dry-run --config ctcast.yaml`,
	})
}

func (a *app) resumeCommand() *cobra.Command {
	return a.withRequest(offsets.Resume, &cobra.Command{
		Use:   "resume TABLE...",
		Short: "Continue paused tables",
		Long:  `Continue paused tables from their positions, with no change skipped or repeated.` + requestHelp,
		Example: `  ctcast resume dbo.orders --brokers kafka:9092
  ctcast resume '*' --config ctcast.yaml`,
	})
}

func pauseEffect(state *offsets.State, table *offsets.Table) string {
	summary := status.Summarize(state, nil, time.Now())
	timeLeft := status.CleanupInWords(summary.Backlog(table).CleanupSeconds)
	loading := table.Load != nil && !table.Unstarted
	switch {
	case table.Paused:
		return "stay paused; " + timeLeft
	case loading && len(table.UniqueKey()) == 0:
		return "stop until `ctcast resume`, when its load starts over, as no key tells its rows apart; " + timeLeft
	case loading && table.VouchedKey:
		return "stop until `ctcast resume`, when its load starts over unless it has a unique index; " + timeLeft
	}
	return "stop until `ctcast resume`; " + timeLeft
}

func resumeEffect(state *offsets.State, table *offsets.Table) string {
	if !table.Paused {
		return "nothing, as it is not paused"
	}
	summary := status.Summarize(state, nil, time.Now())
	if left := summary.Backlog(table).CleanupSeconds; left != nil && *left <= 0 {
		return "continue from its position; if cleanup has passed that, it has a gap and needs `ctcast snapshot`"
	}
	return "continue from its position"
}
