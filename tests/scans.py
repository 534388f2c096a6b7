"""Small images with known contents."""

import nibabel as nib
import numpy as np
from scipy.spatial.transform import Rotation

# On the patient's right, to the front and above the middle.
MARKER = np.array([20.0, 12.0, 8.0])


def affine_for(shape, spacing, degrees=(0, 0, 0)):
    """A grid whose middle voxel is at the origin."""
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * spacing
    affine[:3, 3] = -affine[:3, :3] @ (np.array(shape) // 2)
    return affine


def world_of(shape, affine):
    return nib.affines.apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1))


def write(path, data, affine=None):
    nib.Nifti1Image(np.asarray(data, np.float32), np.eye(4) if affine is None else affine).to_filename(path)
    return path


def write_marked(path, shape=(41, 45, 33), spacing=(2, 2, 2), degrees=(0, 0, 0), *, mask=False):
    """A ball of about 100 with a bright spot at MARKER, or only that spot as a mask."""
    affine = affine_for(shape, spacing, degrees)
    world = world_of(shape, affine)
    spot = np.linalg.norm(world - MARKER, axis=-1) < 7
    ball = (np.linalg.norm(world, axis=-1) < 34) * (100 + world[..., 1] * 0.37)
    return write(path, spot if mask else ball + 200 * spot, affine)
