package store

import (
	"time"
)

// View reads the store as it is at one moment. A method whose name begins with Want only asks,
// and the next Fetch brings the answer. After an error the methods give zero values, and Read or
// Write returns that error.
type View struct {
	*session
	*cache
	// Clock is the database's time of day.
	Clock time.Time
	// allEndpoints says that the cache has every endpoint's state.
	allEndpoints bool
}

func (v *View) wantClock(s *Store) {
	set := func(clock time.Time) {
		if v.Clock = clock; s.skew != nil {
			v.Clock = clock.Add(time.Duration(s.skew.Load()).Truncate(time.Microsecond))
		}
	}
	if s.dialect.clock == "" {
		set(time.UnixMicro(time.Now().UnixMicro()))
		return
	}
	v.queue(s.dialect.clock, func(r row) error {
		var clock int64
		err := r.Scan(&clock)
		set(time.UnixMicro(clock))
		return err
	})
}
