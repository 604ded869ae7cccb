package dedupe

import (
	"crypto/sha256"
	"sync"
	"time"
)

// Cache maps recent keys to the ids of their events, to spare the store a look-up. It may forget
// a key at any time, so a miss proves nothing. It is safe for concurrent use.
type Cache struct {
	half int

	// Keys go into newer, and when that is full, older is dropped. Neither holds a pointer, so a key
	// takes about 40 bytes and the garbage collector never reads them.
	mu           sync.RWMutex
	newer, older map[digest]entry
}

// digest is long enough that no two keys share one.
type digest [16]byte

func digestOf(key string) digest {
	sum := sha256.Sum256([]byte(key))
	return digest(sum[:])
}

type entry struct {
	id      int64
	expires int64 // Unix milliseconds; zero for never
}

// NewCache returns a cache of at most size keys.
func NewCache(size int) *Cache {
	return &Cache{half: max(size/2, 1), newer: map[digest]entry{}, older: map[digest]entry{}}
}

// Get returns the id of the event that holds key.
func (c *Cache) Get(key string) (id int64, ok bool) {
	d := digestOf(key)
	c.mu.RLock()
	e, ok := c.newer[d]
	if !ok {
		e, ok = c.older[d]
	}
	c.mu.RUnlock()
	if !ok || e.expires != 0 && time.Now().UnixMilli() >= e.expires {
		return 0, false
	}
	return e.id, true
}

// Put remembers a key for ttl, which may be Forever. Call it only once the event is on disk.
func (c *Cache) Put(key string, id int64, ttl time.Duration) {
	d, e := digestOf(key), entry{id: id}
	if ttl != Forever {
		e.expires = time.Now().Add(ttl).UnixMilli()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.newer) >= c.half {
		clear(c.older)
		c.newer, c.older = c.older, c.newer
	}
	c.newer[d] = e
}

// Clear forgets every key.
func (c *Cache) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.newer, c.older = map[digest]entry{}, map[digest]entry{}
}

// Close releases the cache.
func (c *Cache) Close() {
	c.Clear()
}
