package engine

import (
	"slices"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tsql"
)

func (b *batch) backup(s *tsql.Backup) error {
	if err := b.outsideTransaction("BACKUP"); err != nil {
		return err
	}
	v, err := b.newBinder(nil).visit(s.Database)
	if err != nil {
		return err
	}
	if !v.rights.onDatabase("BACKUP DATABASE") {
		return v.databaseDenied("BACKUP DATABASE")
	}
	disk, err := b.evaluateText(s.Disk)
	if err != nil {
		return err
	}
	e, backup := b.session.engine, v.db.Backup()
	e.mu.Lock()
	defer e.mu.Unlock()
	// Without INIT a backup is appended to the file, and RESTORE reads the first.
	if e.backups[disk] == nil || slices.Contains(s.Options, "INIT") || slices.Contains(s.Options, "FORMAT") {
		e.backups[disk] = backup
	}
	return nil
}

func (b *batch) restore(s *tsql.Restore) error {
	if err := b.administer("RESTORE"); err != nil {
		return err
	}
	disk, err := b.evaluateText(s.Disk)
	if err != nil {
		return err
	}
	e := b.session.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	backup, old, id := e.backups[disk], e.databaseLocked(s.Database), e.freeDatabaseID()
	if backup == nil {
		return sqltype.Errorf(3201, "Cannot open backup device '%s'. Operating system error 2(The system cannot find the file specified.).", disk)
	}
	if old != nil {
		if err := b.mayOverwrite(old, backup, slices.Contains(s.Options, "REPLACE")); err != nil {
			return err
		}
		id = old.ID
	}
	db := backup.Restore(id, s.Database, e.Now)
	sameName := store.SameName(e.collation, backup.Name, s.Database)
	if err := db.Update(b.ctx, func(tx *store.Tx) error { return e.recover(tx, sameName, slices.Contains(s.Options, "KEEP_CDC")) }); err != nil {
		return err
	}
	if old != nil {
		e.evict(old, nil)
		e.remove(old)
	}
	e.install(db)
	return nil
}

func (b *batch) mayOverwrite(old *store.Database, backup *store.Backup, replace bool) error {
	switch catalog := old.State().Catalog; {
	case b.session.database.Load() == old:
		return sqltype.Errorf(3102, "RESTORE cannot process database '%s' because it is in use by this session. It is recommended that the master database be used when performing this operation.", old.Name)
	case replace:
		return nil
	case catalog.Family != backup.Family:
		return sqltype.Errorf(3154, "The backup set holds a backup of a database other than the existing '%s' database.", old.Name)
	case catalog.Recovery != "SIMPLE":
		return sqltype.Errorf(3159, "The tail of the log for the database \"%s\" has not been backed up. Use the WITH REPLACE clause of the RESTORE statement to just overwrite the contents of the log.", old.Name)
	}
	return nil
}

// recover readies a restored database.
func (e *Engine) recover(tx *store.Tx, sameName, keepCDC bool) error {
	c, err := tx.EditCatalog()
	if err != nil {
		return err
	}
	if !sameName {
		c.GUID = newGUID()
	}
	if !e.config.KeepForkOnRestore {
		c.Fork = newGUID()
	}
	for _, hooks := range e.hooks {
		if hooks.Restore != nil && err == nil {
			err = hooks.Restore(tx, sameName || keepCDC)
		}
	}
	return err
}
