package txlog

import (
	"context"
	"fmt"
	"math"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/ctcast/ctcast/internal/client/store"
)

const (
	day = 24 * time.Hour
	// orphanAge is the least age at which a file that no commit names is given
	// up. A younger one may belong to a commit that is being prepared.
	orphanAge = day
)

// Vacuum deletes the data files and log entries that have outlived the table's
// retention at a time no later than the call.
func (l *Log) Vacuum(ctx context.Context, now time.Time) error {
	// To a process that was suspended, the files of newer commits would look unused.
	if err := l.Refresh(ctx); err != nil {
		return err
	}
	if err := l.CheckWritable(); err != nil {
		return err
	}
	if err := l.vacuumFiles(ctx, now); err != nil {
		return err
	}
	// DROP FEATURE protects some checkpoints, by rules that are left to the engine that ran it.
	protected := l.property("delta.requireCheckpointProtectionBeforeVersion") != ""
	if protected || l.property("delta.enableExpiredLogCleanup") == "false" {
		return nil
	}
	return l.trim(ctx, now)
}

func (l *Log) fileHorizon(now time.Time) (time.Time, error) {
	return l.horizon(now, "delta.deletedFileRetentionDuration", 7*day)
}

func (l *Log) vacuumFiles(ctx context.Context, now time.Time) error {
	horizon, err := l.fileHorizon(now)
	if err != nil {
		return err
	}
	needed, err := l.neededSince(horizon)
	if err != nil {
		return err
	}
	entries, err := l.store.List(ctx, l.folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(l.folder, entry.Name)
		keep, known := needed[name]
		if !known {
			keep = !isDataFile(entry) || entry.Modified.After(horizon) || now.Sub(entry.Modified) < orphanAge
		}
		if keep {
			continue
		}
		if err := l.store.Delete(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// neededSince says, for each file that the log names, whether a version since the horizon has it.
func (l *Log) neededSince(horizon time.Time) (map[string]bool, error) {
	needed := map[string]bool{}
	for _, remove := range l.removed {
		if name, err := l.Locate(remove.Path); err == nil {
			needed[name] = needed[name] || remove.Deleted >= horizon.UnixMilli()
		}
	}
	for file := range l.Files {
		name, err := l.Locate(file)
		if err != nil {
			return nil, err
		}
		needed[name] = true
	}
	return needed, nil
}

func isDataFile(entry store.Entry) bool {
	return !entry.Folder && (strings.HasSuffix(entry.Name, store.DraftSuffix) ||
		strings.HasPrefix(entry.Name, "part-") && strings.HasSuffix(entry.Name, ".parquet"))
}

// trim deletes the log before the newest expired checkpoint. It goes from the
// oldest on, so that whoever finds a commit also finds those after it.
func (l *Log) trim(ctx context.Context, now time.Time) error {
	horizon, err := l.horizon(now, "delta.logRetentionDuration", 30*day)
	if err != nil {
		return err
	}
	found, err := l.list(ctx)
	if err != nil {
		return err
	}
	expired := int64(-1)
	for _, file := range found.files {
		// A writer that is slow to commit must still find its version taken.
		if file.Modified.After(horizon) || now.Sub(file.Modified) < orphanAge {
			break
		}
		expired = file.version
	}
	first, _ := found.newestCheckpoint(expired)
	for _, file := range found.files {
		if file.version >= first {
			break
		}
		if err := l.store.Delete(ctx, l.logName(file.Name)); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) horizon(now time.Time, property string, retention time.Duration) (time.Time, error) {
	if text, set := l.Metadata.Properties[property]; set {
		var ok bool
		retention, ok = parseInterval(text)
		if !ok {
			return now, fmt.Errorf("the table's property %s is %q; write it like \"interval 7 days\"", property, text)
		}
	}
	return now.Add(-retention), nil
}

// parseInterval reads Spark's notation, such as "interval 1 week 2 days".
func parseInterval(text string) (total time.Duration, ok bool) {
	units := map[string]time.Duration{
		"week": 7 * day, "day": day, "hour": time.Hour, "minute": time.Minute,
		"second": time.Second, "millisecond": time.Millisecond, "microsecond": time.Microsecond,
	}
	words := strings.Fields(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "interval"))
	for ; len(words) >= 2; words = words[2:] {
		count, err := strconv.ParseInt(words[0], 10, 64)
		unit := units[strings.TrimSuffix(words[1], "s")]
		if err != nil || unit == 0 {
			return 0, false
		}
		if count < 0 || count > int64((math.MaxInt64-total)/unit) {
			return 0, false
		}
		total, ok = total+time.Duration(count)*unit, true
	}
	return total, ok && len(words) == 0
}
