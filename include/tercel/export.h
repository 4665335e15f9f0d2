#ifndef TERCEL_EXPORT_H
#define TERCEL_EXPORT_H

/* Marks what the shared library exports. Everything else is hidden. */
#define TERCEL_API __attribute__((visibility("default")))

#endif
