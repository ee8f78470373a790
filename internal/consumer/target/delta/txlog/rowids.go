package txlog

import (
	"encoding/json"
	"fmt"
	"slices"
)

const rowTrackingDomain = "delta.rowTracking"

// withRowIDs numbers the rows of new files. A table that lists row tracking asks
// that of its writers even while the feature is off.
func (l *Log) withRowIDs(actions []Action) ([]Action, error) {
	if !slices.Contains(l.Protocol.WriterFeatures, rowTracking) || l.property("delta.rowTrackingSuspended") == "true" {
		return actions, nil
	}
	ids := struct {
		Highest int64 `json:"rowIdHighWaterMark"`
	}{-1}
	if domain, found := l.domains[rowTrackingDomain]; found {
		if err := json.Unmarshal([]byte(domain.Configuration), &ids); err != nil {
			return nil, fmt.Errorf("the log's domain %s is damaged; %s: %w", rowTrackingDomain, elsewhere, err)
		}
	}
	numbered, before := slices.Clone(actions), ids.Highest
	for i, action := range actions {
		if action.Add == nil || action.Add.BaseRowID != nil {
			continue
		}
		file := *action.Add
		stats, err := file.stats()
		if err != nil {
			return nil, err
		}
		file.BaseRowID, file.RowVersion = new(ids.Highest+1), new(l.Version+1)
		ids.Highest += stats.Rows
		numbered[i].Add = &file
	}
	if ids.Highest == before {
		return numbered, nil
	}
	configuration, err := json.Marshal(ids)
	return append(numbered, Action{Domain: &Domain{Name: rowTrackingDomain, Configuration: string(configuration)}}), err
}
