"""The writable copy of an array that has arrived."""


def test_a_copy_is_writable_and_leaves_the_original_alone(output_of):
    assert output_of("""
        import numpy as np
        from rchan import _native
        @rchan.register
        def ones(count):
            return np.ones(count)

        if __name__ == "__main__":
            rchan.addprocs(1)
            for count in (0, 3, 1 << 18):
                lent = rchan.remotecall_fetch(2, ones, count)
                copy = np.frombuffer(_native.array_copy(lent.base))
                copy += 1
                print(int(lent.sum()), int(copy.sum()))
            try:
                _native.array_copy(rchan.Channel()._handle)
            except rchan.Invalid:
                print("refused")
        """).splitlines() == ["0 0", "3 6", "262144 524288", "refused"]
