"""The additive model: lines, curves and pairs, which compete by their evidence."""
