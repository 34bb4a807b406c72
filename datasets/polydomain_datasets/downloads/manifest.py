"""The URL and SHA-256 checksum of every downloadable file. Each URL is pinned to a commit."""

from polydomain_datasets.downloads.files import Download


def _build_github_downloads(
    local_directory: str, remote_directory: str, checksums: dict[str, str]
) -> tuple[Download, ...]:
    """Return one download per file name in ``checksums``. ``remote_directory`` is "owner/repository/commit/path"."""
    return tuple(
        Download(f"{local_directory}/{name}", f"https://raw.githubusercontent.com/{remote_directory}/{name}", checksum)
        for name, checksum in checksums.items()
    )


OFFICE_CALTECH = _build_github_downloads(
    "office_caltech_surf",
    "viggin/domain-adaptation-toolbox/2a991816a0ac39043b526c2b0cbe01bc844d8890/ToRelease_GFK/data",
    {
        "amazon_SURF_L10.mat": "df32548b994e18d364c99e1f317e1fae100597259f0423a41b90f4f68187bb1f",
        "Caltech10_SURF_L10.mat": "4f9334c8ced489d5054de97a5fd51a61f017f3bcd1f38c9a85c6d78cb9d7bda5",
        "dslr_SURF_L10.mat": "44d673c68e1d07b837893aa74dba3b986e4a6cc3fd66f0dd357683bdef059216",
        "webcam_SURF_L10.mat": "a6a9c78b4b7181dfbb58bcfd351d4ebd737f171c31247b8884948aa156d3f700",
    },
)
SCHOOL = _build_github_downloads(
    "school",
    "SheffieldML/GPmat/4b5914a38ecbad9fb7a13a3392970bfc28c9d911/datasets/data",
    {"ILEA567.DAT": "ceb04bd41d5c15b2040213b10da19abcbdcbc6137a9a02d5cb4cd0c561ca04b8"},
)
MNIST_USPS = _build_github_downloads(
    "mnist_usps",
    "chamwen/JPDA/b056e5eca625fc480aa605242348809f9199d5f8/data",
    {"MNIST_vs_USPS.mat": "7fbb67f14af7236e18a38dc8a0a836142361e9e720e4b763a5e2db511d306d6c"},
)
VOWELS = _build_github_downloads(
    "hillenbrand_vowels",
    "kleinschmidt/hdp-bayes-vowels/0787a1ab4007217f0ad2a756e0d1c4385f676fd2/hillenbrand-data",
    {"vowdata.dat": "05a4a69e2c6b0f444077245b1427d12bc86f8d7a32ae7a4b63f7e06e5712e4b1"},
)
AMAZON = _build_github_downloads(
    "amazon_sentiment",
    "scikit-adaptation/skada-bench/af0537050789583bd4e2697f9a431811b5a46873/data/amazon_review",
    {
        "books_400.mat": "7a53b54f0c0e81e7ee4774d762a927399cede9a802a2409732ba00cc1c23a17a",
        "dvd_400.mat": "13a71d399f9c7ae57064952979c830455057ffd0a8da73f2c9075338d64d98ce",
        "elec_400.mat": "f1dd6e01c1eed956d3abe6493a6bb5efc95e6585b8b9b2d856c0c07e12893a35",
        "kitchen_400.mat": "b1f4e5ddfbd7b37ad2638fccbf83bd8558abf63b3e8d69a9d5bca77b1a49fed5",
    },
)
WIKIPEDIA = _build_github_downloads(
    "wikipedia_crossmodal",
    "TongJiayan/Multimodal-Retrieve/4a30add0eaa84a1c9b12928eec81c136f72917cb/data/wiki",
    {
        "raw_features.mat": "ca628f765a69575e168ab29eb97f5ade12fadf47b31de1328c7ff631c7f225ae",
        "categories.list": "4929f3ee00e9de9ffe11f9ab18fc8919b0f6182cc801309409df2f2d05e2b0f5",
        "trainset_txt_img_cat.list": "30c1ba8afbe90da5986de9b12496b6dd2e4680d3876b79ab7aae2e437d5819a3",
        "testset_txt_img_cat.list": "ec3123ee31cc89dd95fbeb23eb73b2ecfd1d8909bba863723471aad99408c1eb",
    },
)
