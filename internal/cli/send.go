package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/ctcast/ctcast/internal/backoff"
	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/internal/words"
	"github.com/ctcast/ctcast/offsets"
)

const outcomePollInterval = 200 * time.Millisecond

// request says what a request does to each table, and unless this is a dry run
// sends it and reports what became of it.
func (a *app) request(ctx context.Context, patterns []string, request offsets.Request) error {
	state, tables, err := a.readTables(ctx, patterns)
	if err != nil {
		return err
	}
	return a.requestFor(ctx, state, tables, request)
}

func (a *app) requestFor(ctx context.Context, state *offsets.State, tables []offsets.Table, request offsets.Request) (err error) {
	var plan strings.Builder
	skips := false
	for _, table := range tables {
		effect, err := effectOf(request, state, &table)
		if err != nil {
			return UsageError(err)
		}
		fmt.Fprintf(&plan, "%s (%s): %s\n", words.Printable(table.Name), table.Status(), effect)
		request.Topics = append(request.Topics, table.ID())
		skips = skips || maySkip(request, state, &table)
	}
	if skips && !a.settings.DryRun {
		if err := a.confirm(ctx, plan.String()+"Changes that are skipped never reach the topics. Go on?"); err != nil {
			return err
		}
	}
	outcome := "Dry run: nothing was changed."
	if !a.settings.DryRun {
		outcome, err = a.send(ctx, request, state.Pipeline)
		if err != nil {
			return err
		}
	}
	_, err = io.WriteString(a.Stdout, plan.String()+outcome+"\n")
	return err
}

func (a *app) send(ctx context.Context, request offsets.Request, before offsets.Pipeline) (outcome string, _ error) {
	offset, err := offsets.Send(ctx, a.kafka(), a.settings.Pipeline.Name, request)
	if err != nil {
		return "", err
	}
	after, taken := a.awaitRequest(ctx, offset, before, a.settings.Wait)
	switch {
	case !taken && a.settings.Wait == 0:
		return fmt.Sprintf("Request %d is queued. A running pipeline will carry it out shortly, and a stopped one at its next start.", offset), nil
	case !taken:
		return fmt.Sprintf("Request %d is queued, as the pipeline did not answer within %s. It will carry the request out later, "+
			"at the latest at its next start.", offset, a.settings.Wait), nil
	case after.Refused != nil && after.Refused.Offset == offset:
		return "", fmt.Errorf("the pipeline refused the request: %s", after.Refused.Reason)
	default:
		return fmt.Sprintf("The pipeline carried out request %d; `ctcast offsets show` follows the tables.", offset), nil
	}
}

// awaitRequest polls the state until the pipeline has passed a request. A failed
// read is no failure of the request, which is in Kafka and must not be sent twice.
func (a *app) awaitRequest(ctx context.Context, offset int64, before offsets.Pipeline, wait time.Duration) (_ offsets.Pipeline, taken bool) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	client, err := kafka.Connect(ctx, a.kafka())
	if err != nil {
		a.logger(a.Stderr).Debug("cannot read the pipeline's state", "error", err)
		return offsets.Pipeline{}, false
	}
	defer client.Close()
	states := statelog.NewReader(client, a.settings.Pipeline.Name)
	for ctx.Err() == nil {
		state, err := states.Read(ctx)
		if err == nil && statelog.HasPassed(state.Pipeline, before, offset) {
			return state.Pipeline, true
		}
		if err != nil && ctx.Err() == nil {
			a.logger(a.Stderr).Debug("cannot read the pipeline's state", "error", err)
		}
		if backoff.Sleep(ctx, outcomePollInterval) != nil {
			break
		}
	}
	return offsets.Pipeline{}, false
}
