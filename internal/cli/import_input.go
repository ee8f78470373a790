package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/cli/connectorconfig"
)

// readDefinitions returns the connectors of a file or URL, as --connector, --worker and --set have them.
func (a *app) readDefinitions(ctx context.Context, argument string, worker connectorconfig.Properties) (all []connectorconfig.Definition, err error) {
	given := a.settings.Import
	if connectorconfig.IsURL(argument) {
		all, err = connectorconfig.Fetch(ctx, argument, given.Connect)
	} else {
		all, err = connectorconfig.ReadFile(argument)
	}
	if err != nil {
		return nil, err
	}
	var chosen []connectorconfig.Definition
	for _, d := range all {
		if given.Connector != "" && d.Name() != given.Connector {
			continue
		}
		d.Set(given.Set)
		if worker != nil {
			d.Worker = worker
		}
		chosen = append(chosen, d)
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("%s has no connector of the name that --connector gives; it has %s", connectorconfig.Shown(argument), connectorNames(all))
	}
	return chosen, nil
}

func (a *app) readWorker() (connectorconfig.Properties, error) {
	if a.settings.Import.Worker == "" {
		return nil, nil
	}
	return connectorconfig.ReadWorker(a.settings.Import.Worker)
}

// readConnector returns the one connector that is to be imported.
func (a *app) readConnector(ctx context.Context, argument string) (*connectorconfig.Connector, error) {
	shown := connectorconfig.Shown(argument)
	worker, err := a.readWorker()
	if err != nil {
		return nil, UsageError(err)
	}
	all, err := a.readDefinitions(ctx, argument, worker)
	switch {
	case err != nil:
		return nil, UsageError(err)
	case len(all) > 1:
		return nil, usagef("%s has several connectors; pick one with --connector: %s", shown, connectorNames(all))
	case all[0].Running:
		return nil, fmt.Errorf("%s: the connector is still running. Stop it with PUT /connectors/NAME/stop, and try again; --offline works while it runs", shown)
	}
	connector, err := all[0].Connector(a.Environ)
	if err != nil {
		return nil, usagef("%s: %w", shown, err)
	}
	return connector, nil
}

func connectorNames(all []connectorconfig.Definition) string {
	var names []string
	for _, d := range all {
		names = append(names, fmt.Sprintf("%q", d.Name()))
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}
